// The interactive map. `centre` is the middle of the view and its scale, or null for the whole system.
const map = byId("map");
const explorer = { layer: "mean", centre: null, chosen: null };
const MOST_SCALE = 1.5; // pixels a metre
let frame = 0, timer = 0;

const whole = () => wholeViews(map.clientWidth, map.clientHeight);
const views = () => (explorer.centre ? [viewAround(explorer.centre, map.clientWidth, map.clientHeight)] : whole());
const middleOf = (view) => ({ x: view.x + view.width / 2 / view.scale, y: view.y + view.height / 2 / view.scale });

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => {
    if (!map.clientWidth) return;
    const pen = penFor(map, map.clientWidth, map.clientHeight);
    for (const view of views()) drawMap(pen, view, explorer.layer, explorer.chosen);
  });
}

function show(changes) {
  const { layer, centre, chosen } = Object.assign(explorer, changes);
  for (const tab of every(".tabs button")) tab.ariaPressed = tab.value === layer;
  for (const about of every("[data-about]")) about.hidden = about.dataset.about !== layer;
  map.classList.toggle("zoomed", Boolean(centre));
  readOut(chosen, layer);
  redraw();
}

// The page's address holds the layer, the view and what is chosen, so that a copied link does too.
function address({ layer, centre, chosen }) {
  const place = ({ x, y }) => `${Math.round(x)}_${Math.round(y)}`;
  const picked = !chosen ? {} : "id" in chosen ? { station: chosen.id } : chosen.outline ? { area: chosen.name } : { at: place(chosen) };
  const view = centre ? `${place(centre)}_${centre.scale.toPrecision(4)}` : "all";
  return `#${new URLSearchParams({ layer, ...picked, view })}`;
}

function stateAt(hash) {
  const asked = new URLSearchParams(hash.slice(1)), layer = asked.get("layer");
  const numbers = (key, count) => {
    const [x, y, scale] = (asked.get(key) ?? "").split("_").map(parseFloat);
    return [x, y, scale].slice(0, count).every(Number.isFinite) ? { x, y, scale } : null;
  };
  const chosen =
    stations.find(({ id }) => id === asked.get("station")) ?? areas.find(({ name }) => name === asked.get("area")) ?? numbers("at", 2);
  const centre = asked.has("view") ? numbers("view", 3) : chosen && closeTo(chosen);
  return { layer: Object.hasOwn(layers, layer) ? layer : "mean", chosen, centre: centre && bounded(centre) };
}

function remember() {
  clearTimeout(timer);
  history.replaceState(history.state, "", address(explorer));
}

function change(changes) {
  show(changes);
  remember();
}

// Browsers limit how often the address may change, so a gesture is written down when it rests.
function moveTo(centre) {
  show({ centre: bounded(centre) });
  clearTimeout(timer);
  timer = setTimeout(remember, 100);
}

function bounded({ x, y, scale }) {
  const [{ scale: widest }] = whole();
  if (scale <= 1.01 * widest) return null;
  return { x: clamp(x, 0, data.size[0]), y: clamp(y, 0, data.size[1]), scale: Math.min(scale, Math.max(MOST_SCALE, 4 * widest)) };
}

function closeTo(target) {
  if (cellAt(target) < 0) return null;
  const side = Math.min(map.clientWidth, map.clientHeight), street = (1.2 * CLOSE_PX) / data.spacing;
  const scale = "id" in target ? Math.max(street, explorer.centre?.scale ?? 0) : (0.6 * side) / (target.span ?? 2000);
  return bounded({ x: target.x, y: target.y, scale });
}

function groundAt({ clientX, clientY }) {
  const { left, top } = map.getBoundingClientRect(), at = (view) => [clientX - left - view.left, clientY - top - view.top];
  const view = views().find((one) => within(one, at(one)));
  return view && { x: view.x + at(view)[0] / view.scale, y: view.y + at(view)[1] / view.scale };
}

// Zooms about a spot of ground, by default the middle. It never leaves every station out of sight.
function zoomBy(factor, about) {
  const { chosen, centre } = explorer, all = views();
  const view = all.find((one) => holds(one, about ?? chosen ?? stations[0])) ?? all[0], middle = middleOf(view);
  const fixed = about ?? middle, next = bounded({ ...middle, scale: view.scale * factor });
  if (!next) return moveTo({ scale: 0 });
  const kept = view.scale / next.scale;
  Object.assign(next, { x: fixed.x + (middle.x - fixed.x) * kept, y: fixed.y + (middle.y - fixed.y) * kept });
  const heart = viewAround(next, map.clientWidth / 2, map.clientHeight / 2);
  const isEmpty = factor > 1 && !about && !stations.some((station) => holds(heart, station));
  const { x, y } = (!about && !centre && chosen) || (isEmpty ? least(stations, (station) => distance(station, next)) : next);
  moveTo({ x, y, scale: next.scale });
}

function panBy(right, down) {
  const { x, y, scale } = explorer.centre ?? {};
  if (scale) moveTo({ x: x + right / scale, y: y + down / scale, scale });
}

// Where stations can be told apart, or are all that the layer shows, a click near one means it.
function chooseAt(spot) {
  if (!spot) return;
  const [view] = views(), { layer } = explorer;
  const reachPx = layers[layer].of === "stations" ? 24 : gapPx(view) > 14 ? Math.min(gapPx(view) / 3, 14) : 0;
  const flagged = (station) => layer === "change" && station.flag;
  const hit = stations.filter((station) => distance(station, spot) * view.scale < (flagged(station) ? 10 : station.closed ? 0 : reachPx));
  change({ chosen: hit.length ? least(hit, (station) => distance(station, spot)) : spot });
  byId("readout").scrollIntoView({ block: "nearest" });
}

function reveal() {
  map.focus({ preventScroll: true });
  for (const part of [byId("readout"), map]) part.scrollIntoView({ block: "nearest" });
}

function listenToPointers() {
  const touching = new Map();
  let travelled = 0;
  const spread = ([a, b]) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  const between = ([a, b]) => ({ clientX: (a.clientX + b.clientX) / 2, clientY: (a.clientY + b.clientY) / 2 });
  map.onpointerdown = (event) => {
    if (event.button) return;
    map.setPointerCapture(event.pointerId);
    travelled = touching.set(event.pointerId, event).size > 1 ? Infinity : 0;
  };
  map.onpointermove = (event) => {
    const last = touching.get(event.pointerId), before = [...touching.values()];
    if (!last) return;
    const right = last.clientX - event.clientX, down = last.clientY - event.clientY;
    const after = [...touching.set(event.pointerId, event).values()];
    travelled += Math.hypot(right, down);
    panBy(right / after.length, down / after.length);
    if (after.length === 2) zoomBy(spread(after) / spread(before), groundAt(between(after)));
  };
  map.onpointercancel = (event) => touching.delete(event.pointerId);
  map.onpointerup = (event) => touching.delete(event.pointerId) && travelled < 6 && chooseAt(groundAt(event));
  map.ondblclick = (event) => zoomBy(2, groundAt(event));
  map.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // the page scrolls
    event.preventDefault();
    zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 100), groundAt(event));
  };
}

// A link to the map is a step in the history, and Back returns to that link.
function listenToLinks() {
  const followed = [];
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#layer=']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    clearTimeout(timer);
    history.replaceState({ link: followed.push(link) - 1 }, "", address(explorer));
    history.pushState(null, "", link.hash);
    change(stateAt(link.hash));
    reveal();
  });
  addEventListener("popstate", ({ state }) => {
    clearTimeout(timer);
    if (location.hash.includes("=")) show(stateAt(location.hash));
    followed[state?.link]?.focus();
  });
}

function savePicture() {
  const { layer, chosen } = explorer;
  titledPicture(views(), map.clientWidth, map.clientHeight, layer, chosen).toBlob((blob) => {
    element("a", "", { href: URL.createObjectURL(blob), download: `${layers[layer].heading}, ${data.caption.when}.png` }).click();
  });
}

// A place may have several spots for its name: the first that is painted stands for it.
function searchTargets() {
  const places = new Map();
  for (const { name, kind, x, y } of names.filter((label) => label.kind !== "water" && label.kind !== "line")) {
    if (places.has(name) && isShown(cellAt(places.get(name)))) continue;
    places.set(name, { name, x, y, hint: kind === "subway" ? kind : "place", span: kind === "borough" ? 8000 : 1500 });
  }
  for (const station of stations) station.hint = station.closed ? `${station.id}, closed` : station.id;
  for (const area of areas) area.hint = "area";
  return [...areas, ...stations, ...places.values()].filter((target) => target.id || target.outline || cellAt(target) >= 0);
}

function startExplorer() {
  const keys = {
    ArrowLeft: () => panBy(-60, 0), ArrowRight: () => panBy(60, 0), ArrowUp: () => panBy(0, -60), ArrowDown: () => panBy(0, 60),
    "+": () => zoomBy(2), "=": () => zoomBy(2), "-": () => zoomBy(0.5), Enter: () => chooseAt(middleOf(views()[0])),
  };
  map.onkeydown = (event) => press(keys, event);
  byId("zoom-in").onclick = keys["+"];
  byId("zoom-out").onclick = keys["-"];
  byId("zoom-fit").onclick = () => change({ centre: null });
  byId("save").onclick = savePicture;
  for (const tab of every(".tabs button")) tab.onclick = () => change({ layer: tab.value });
  listenToPointers();
  listenToLinks();

  startSearch(searchTargets(), (chosen) => {
    change({ chosen, centre: closeTo(chosen) });
    reveal();
  });
  show(stateAt(location.hash));
  if (explorer.chosen) reveal();
}

// The maps wait for their lettering and their tiles.
const fonts = ["400", "600"].map((weight) => document.fonts.load(`${weight} 10px Inter`));
Promise.allSettled([...fonts, ...tiles.map(({ image }) => image.decode())]).then(() => {
  let width = 0;
  function fit() {
    redraw();
    if (width === innerWidth) return; // a phone's address bar changes only the height
    width = innerWidth;
    every(".still canvas").forEach(drawStill);
  }
  startExplorer();
  fit();
  addEventListener("resize", fit);
  document.body.classList.add("ready");
});
