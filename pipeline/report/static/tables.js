// Tables sort and grow. A row is its station, its bar's share, and then its cells.
function numberIn(text) {
  const bare = text.replace("−", "-").replace(/[,%:]/g, "");
  if (text === "–") return -Number.MAX_VALUE;
  const dated = text.match(/^(\d+) ([A-Z][a-z]{2}) (\d\d:\d\d)$/);
  return dated ? Date.parse(`${dated[2]} ${dated[1]}, 2000 ${dated[3]}`) : Number(bare);
}

function startTable(listing) {
  const body = listing.querySelector("tbody"), headings = [...listing.querySelectorAll("th")];
  const all = data.tables[listing.dataset.table];
  const more = element("button", "Show more"), collator = new Intl.Collator("en", { numeric: true });
  let shown = body.rows.length;

  function row([station, share, ...texts]) {
    const tr = document.createElement("tr");
    tr.style.setProperty("--share", share);
    tr.append(...texts.map((text, column) => element("td", text, { className: headings[column].className })));
    if (station in stations.x) {
      const onclick = () => (goToStation(station), byId("explore").scrollIntoView());
      tr.cells[0].replaceChildren(element("button", texts[0], { onclick, title: "Show on the map" }));
    }
    return tr;
  }

  function refresh() {
    body.replaceChildren(...all.slice(0, shown).map(row));
    listing.querySelector(".shown")?.replaceChildren(figure(shown, 0));
    more.hidden = shown >= all.length;
  }

  function sortBy(heading, column) {
    const isNumber = heading.classList.contains("n"), was = heading.getAttribute("aria-sort");
    const descends = was ? was === "ascending" : isNumber;
    const order = (a, b) => (isNumber ? numberIn(a) - numberIn(b) : collator.compare(a, b));
    all.sort((a, b) => (descends ? -1 : 1) * order(a[column + 2], b[column + 2]));
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    refresh();
  }

  headings.forEach((heading, column) => {
    heading.replaceChildren(element("button", heading.textContent, { onclick: () => sortBy(heading, column) }));
  });
  more.onclick = () => {
    shown = Math.min(5 * shown, all.length);
    refresh();
  };
  listing.querySelector(".foot").append(more);
  refresh();
}
