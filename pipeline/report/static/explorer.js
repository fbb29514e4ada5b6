// The interactive map: layers, pan and zoom, the readout and the search.
const byId = (id) => document.getElementById(id);
const map = byId("map");
const explorer = { layer: "mean", x: data.size[0] / 2, y: data.size[1] / 2, zoom: 1, pin: null, frame: 0 };

// Text only ever enters the page this way, so it is never read as HTML.
function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

const wholeScale = () => Math.min(map.clientWidth / data.size[0], map.clientHeight / data.size[1]);

function currentView() {
  const width = map.clientWidth, height = map.clientHeight, scale = wholeScale() * explorer.zoom;
  return { width, height, scale, x: explorer.x - width / 2 / scale, y: explorer.y - height / 2 / scale };
}

function redraw() {
  explorer.x = clamp(explorer.x, 0, data.size[0]);
  explorer.y = clamp(explorer.y, 0, data.size[1]);
  map.classList.toggle("zoomed", explorer.zoom > 1);
  cancelAnimationFrame(explorer.frame);
  explorer.frame = requestAnimationFrame(() => {
    const view = currentView();
    if (!view.width) return;
    const pen = penFor(map, view.width, view.height);
    drawMap(pen, view, explorer.layer);
    if (!explorer.pin) return;
    const ring = circle(...onScreen(view, explorer.pin[0], explorer.pin[1]), 10);
    paint(pen, ring, null, "white", 6);
    paint(pen, ring, null, "#0a6cbd", 3);
  });
}

function showLayer(name) {
  explorer.layer = name;
  for (const tab of document.querySelectorAll(".tabs button")) tab.setAttribute("aria-pressed", tab.value === name);
  for (const about of document.querySelectorAll("[data-about]")) about.hidden = about.dataset.about !== name;
  redraw();
}

function groundAt({ clientX, clientY }) {
  const view = currentView(), box = map.getBoundingClientRect();
  return [view.x + (clientX - box.left) / view.scale, view.y + (clientY - box.top) / view.scale];
}

function zoomBy(factor, [x, y] = [explorer.x, explorer.y]) {
  const zoom = clamp(explorer.zoom * factor, 1, Math.max(1 / wholeScale(), 4)), kept = explorer.zoom / zoom;
  Object.assign(explorer, { zoom, x: x + (explorer.x - x) * kept, y: y + (explorer.y - y) * kept });
  redraw();
}

function panBy(right, down) {
  const { scale } = currentView();
  Object.assign(explorer, { x: explorer.x + right / scale, y: explorer.y + down / scale });
  redraw();
}

function figure(value, decimals = Math.abs(value) < 99.95 ? 1 : 0) {
  const rounded = Number(value.toFixed(decimals)) || 0;
  return rounded.toLocaleString("en", { minimumFractionDigits: decimals }).replace("-", "−");
}

function estimate(cell) {
  if (cell < 0) {
    return [element("p", `No estimate here: this is water, off the map, or over ${figure(data.reach, 0)} m from a station.`)];
  }
  const value = (name) => band(name)[cell];
  const rides = (name) => figure(data.signed ? Math.sinh(value(name)) : Math.max(Math.expm1(value(name)), 0));
  const asides = {
    variance: () => `Variance ${value("variance").toFixed(3)}, a factor of ${Math.exp(Math.sqrt(value("variance"))).toFixed(2)} up or down.`,
    sample: () => `This sample has ${rides("sample")}.`,
    change: () => `${figure(100 * Math.expm1(value("change")), 0)}% against the baseline, beyond the system's own change.`,
  };
  return [
    element("p", rides("mean"), { className: "figure", id: "typical" }),
    element("p", `typical ${data.noun}${data.perDay} for a station here`),
    element("p", `90% interval: ${rides("p05")} to ${rides("p95")}`, { id: "interval" }),
    ...(explorer.layer in asides ? [element("p", asides[explorer.layer](), { id: "aside" })] : []),
  ];
}

function readOut(x, y, chosen) {
  const distance = (row) => Math.hypot(stations.x[row] - x, stations.y[row] - y);
  const row = chosen ?? busiestFirst.reduce((best, next) => (distance(next) < distance(best) ? next : best));
  const nearest = element("p", chosen === undefined ? `Nearest station, ${figure(distance(row), 0)} m away: ` : "", { id: "station" });
  nearest.append(element("b", stations.names[row]), `, with ${figure(stations.count[row], 0)} ${data.noun}${data.perDay && " in all"}.`);
  byId("readout").replaceChildren(...estimate(cellAt(x, y)), nearest);
  explorer.pin = [x, y, chosen];
  redraw();
}

function goToStation(row) {
  if (!(row in stations.x)) return;
  const zoom = Math.max(55 / stations.spacing / wholeScale(), explorer.zoom);
  Object.assign(explorer, { x: stations.x[row], y: stations.y[row], zoom });
  byId("matches").replaceChildren();
  readOut(explorer.x, explorer.y, row);
}

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const searchText = remembered((row) => plain(`${stations.names[row]} ${stations.ids[row]}`));

// Every word must be there, in any order. Exact names and ids come first, and then the busiest.
function search(query) {
  const wanted = plain(query).trim(), words = wanted.split(/[\s&]+/).filter((word) => word && word !== "and");
  const found = busiestFirst.filter((row) => words.every((word) => searchText(row).includes(word)));
  const merit = (row) =>
    2 * [stations.names[row], stations.ids[row]].some((text) => plain(text) === wanted) + searchText(row).includes(wanted);
  const best = found.sort((a, b) => merit(b) - merit(a)).slice(0, 8);
  const buttons = best.map((row) => element("button", stations.names[row], { onclick: () => goToStation(row) }));
  byId("matches").replaceChildren(...(!wanted ? [] : best.length ? buttons : [element("p", "No station matches.")]));
}

function listenToPointers() {
  const touching = new Map();
  let travelled = 0;
  const spread = ([a, b]) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  map.onpointerdown = (event) => {
    if (event.button) return;
    map.setPointerCapture(event.pointerId);
    travelled = touching.set(event.pointerId, event).size > 1 ? Infinity : 0;
  };
  map.onpointermove = (event) => {
    const last = touching.get(event.pointerId), before = [...touching.values()];
    if (!last) return;
    const right = last.clientX - event.clientX, down = last.clientY - event.clientY;
    touching.set(event.pointerId, event);
    travelled += Math.hypot(right, down);
    panBy(right / touching.size, down / touching.size);
    if (touching.size === 2) zoomBy(spread([...touching.values()]) / spread(before));
  };
  map.onpointercancel = (event) => touching.delete(event.pointerId);
  map.onpointerup = (event) => touching.delete(event.pointerId) && travelled < 6 && readOut(...groundAt(event));
  map.ondblclick = (event) => zoomBy(2, groundAt(event));
  map.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey && document.activeElement !== map) return; // the page scrolls
    event.preventDefault();
    zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 100), groundAt(event));
  };
}

function startExplorer() {
  const keys = {
    ArrowLeft: () => panBy(-60, 0), ArrowRight: () => panBy(60, 0), ArrowUp: () => panBy(0, -60), ArrowDown: () => panBy(0, 60),
    "+": () => zoomBy(2), "=": () => zoomBy(2), "-": () => zoomBy(0.5), Enter: () => readOut(explorer.x, explorer.y),
  };
  map.onkeydown = (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  byId("zoom-in").onclick = keys["+"];
  byId("zoom-out").onclick = keys["-"];
  byId("zoom-fit").onclick = () => {
    Object.assign(explorer, { x: data.size[0] / 2, y: data.size[1] / 2, zoom: 1 });
    redraw();
  };
  byId("search").oninput = (event) => search(event.target.value);
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter") byId("matches").querySelector("button")?.click();
  };
  for (const tab of document.querySelectorAll(".tabs button")) {
    tab.onclick = () => {
      showLayer(tab.value);
      if (explorer.pin) readOut(...explorer.pin);
    };
  }
  listenToPointers();
  showLayer("mean");
}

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
