// Starts the page once the lettering and the base map are ready to draw with.
document.body.classList.add("scripted");
document.querySelectorAll(".listing").forEach(startTable);
Promise.allSettled([tiles && tiles.decode(), ...["400", "600"].map((weight) => document.fonts.load(`${weight} 10px Inter`))]).then(() => {
  let width = 0;
  function fit() {
    redraw();
    if (width === innerWidth) return; // a phone's address bar changes only the height
    width = innerWidth;
    document.querySelectorAll(".still canvas").forEach(drawStill);
  }
  startExplorer();
  fit();
  addEventListener("resize", fit);
  document.body.classList.add("ready");
});
