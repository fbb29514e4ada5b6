// Draws maps. A view is a box in pixels (left, top, width, height), the ground at its top left
// (x, y), and its scale in pixels a metre.
const INK = "#1c232b", MUTED = "#5b6570", HALO = "#ffffffc0", CHOSEN = "#0a6cbd", FONT = "Inter, system-ui, sans-serif";
const LETTERING = {
  borough: { font: `600 10px ${FONT}`, ink: "#39424c", spacing: "1.4px", room: 6 },
  water: { font: `italic 10px ${FONT}`, ink: "#4a7391", spacing: "0.4px", room: 6 },
  neighbourhood: { font: `10.5px ${FONT}`, ink: INK, room: 8 },
  area: { font: `600 10.5px ${FONT}`, ink: INK, room: 4 },
  station: { font: `10.5px ${FONT}`, ink: INK, room: 5, drop: 16 },
  subway: { font: `600 10px ${FONT}`, ink: data.ink.subway, room: 4, drop: 12 },
  locality: { font: `10.5px ${FONT}`, ink: INK, room: 24 },
  overlay: { font: `10px ${FONT}`, ink: INK, room: 3, drop: 11 },
  line: { font: `italic 10px ${FONT}`, ink: "#39424c", room: 2 },
};
const FLAG_INKS = { busy: "#b35806", opened: "#b35806", quiet: "#542788", silent: INK, closed: INK };
const CLOSE_PX = 45; // between stations, from which they are named

// Columns become records.
const records = (table) =>
  table.name.map((_, row) => Object.fromEntries(Object.entries(table).map(([key, column]) => [key, column[row]])));
const stations = records(data.stations), names = records(data.names), areas = records(data.areas);
for (const station of stations) station.beyond = cellAt(station) < 0;
const shape = remembered((outline) => new Path2D(outline));
const allBut = (outline) => shape(`M-1e6 -1e6h2e6v2e6h-2e6z${outline}`);
const water = byId("water").getAttribute("d");
const tiles = data.tiles.map((tile) => ({ ...tile, image: Object.assign(new Image(), { src: tile.url }) }));
const hasTiles = tiles.length > 0;

const onScreen = (view, { x, y }) => [(x - view.x) * view.scale, (y - view.y) * view.scale];
const within = (view, [x, y]) => x > 0 && y > 0 && x < view.width && y < view.height;
const holds = (view, spot) => within(view, onScreen(view, spot));
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const gapPx = (view) => data.spacing * view.scale;
const sheet = { width: Math.max(...data.frames.map((f) => f.left + f.width)), height: Math.max(...data.frames.map((f) => f.top + f.height)) };

const viewAround = ({ x, y, scale }, width, height) =>
  ({ left: 0, top: 0, width, height, scale, x: x - width / 2 / scale, y: y - height / 2 / scale });

// The whole system in a box, or each of its far-apart towns in a frame of its own.
function wholeViews(width, height) {
  const scale = Math.min(width / sheet.width, height / sheet.height), [first] = data.frames;
  if (data.frames.length === 1) {
    return [viewAround({ x: first.x + first.width / 2, y: first.y + first.height / 2, scale }, width, height)];
  }
  const left = (width - sheet.width * scale) / 2, top = (height - sheet.height * scale) / 2;
  return data.frames.map((frame) => ({
    ...frame, scale,
    left: left + frame.left * scale, top: top + frame.top * scale, width: frame.width * scale, height: frame.height * scale,
  }));
}

// Sizes a canvas for the screen's pixels, and returns a pen that works in the page's.
function penFor(canvas, width, height, density = devicePixelRatio) {
  Object.assign(canvas, { width: Math.round(width * density), height: Math.round(height * density) });
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  return Object.assign(pen, { lineJoin: "round", textBaseline: "middle" });
}

function paint(pen, path, fill, stroke, width) {
  if (fill) Object.assign(pen, { fillStyle: fill }).fill(path, "evenodd");
  if (stroke) Object.assign(pen, { strokeStyle: stroke, lineWidth: width }).stroke(path);
}

function write(pen, text, x, y, { font, ink = INK, halo, align = "center", spacing = "0px" }) {
  Object.assign(pen, { font, fillStyle: ink, textAlign: align, letterSpacing: spacing });
  if (halo) Object.assign(pen, { strokeStyle: halo, lineWidth: 2.6 }).strokeText(text, x, y);
  pen.fillText(text, x, y);
}

const box = (x, y, width, height) => new Path2D(`M${x} ${y}h${width}v${height}h${-width}z`);

function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

// `chosen` is a station, an area or a bare spot, to be marked and named.
function drawMap(pen, view, layer, chosen) {
  const frame = box(0, 0, view.width, view.height), shown = stations.filter((station) => !station.beyond && holds(view, station));
  const open = shown.filter((station) => !station.closed);
  pen.save();
  pen.translate(view.left, view.top);
  pen.clip(frame);
  paint(pen, frame, data.ink.ground);
  drawGround(pen, view, layer, chosen);
  if (layers[layer].of === "stations") drawDots(pen, view, layer, open);
  else if (layer !== "change" || gapPx(view) > 14) drawStars(pen, view, layer, open);
  if (layer === "change") drawFlags(pen, view, shown);
  const taken = [[view.width - 62, view.height - 16, 54, 10], [60, 12, 54, 10]]; // the scale bar, and the corner
  if (chosen && holds(view, chosen)) taken.push(drawChosen(pen, view, chosen));
  drawNames(pen, view, layer, namesFor(view, open).filter((label) => label.name !== chosen?.name), taken);
  drawScaleBar(pen, view);
  drawCorner(pen, view);
  paint(pen, frame, null, "#9aa3ac", 2);
  pen.restore();
}

function drawGround(pen, view, layer, chosen) {
  const pixel = 1 / view.scale, isClose = gapPx(view) > 14;
  pen.save();
  pen.scale(view.scale, view.scale);
  pen.translate(-view.x, -view.y);
  for (const { image, x, y, width, height } of tiles) pen.drawImage(image, x, y, width, height);
  drawColours(pen, layer);
  const borders = isClose ? [["#ffffff66", 2.4], ["#1c232b99", 1]] : [["#1c232b66", 0.4]];
  for (const [ink, width] of borders) for (const area of areas) paint(pen, shape(area.outline), null, ink, width * pixel);
  if (!data.masked && isSurface(layer)) paint(pen, shape(water), null, "#ffffffa0", 0.8 * pixel);
  else if (!hasTiles) paint(pen, shape(water), data.ink.water, data.ink.shore, 0.5 * pixel);
  for (const overlay of data.overlays) drawOverlay(pen, overlay, pixel * (isClose ? 1 : 0.5));
  pen.setLineDash([4 * pixel, 2 * pixel]);
  paint(pen, shape(layers[layer].marked), null, INK, pixel);
  pen.setLineDash([]);
  if (data.focus) paint(pen, allBut(data.focus), "#ffffff8c", INK, 1.6 * pixel); // veils the rest
  if (chosen?.outline) paint(pen, shape(chosen.outline), null, CHOSEN, 3 * pixel);
  pen.restore();
}

// Over tiles the colours tint the land, so that its streets and their names show through.
function drawColours(pen, layer) {
  const { of, opacity, levels } = layers[layer];
  pen.save();
  Object.assign(pen, { globalAlpha: opacity, globalCompositeOperation: hasTiles ? "multiply" : "source-over" });
  if (hasTiles && data.masked) pen.clip(allBut(water), "evenodd");
  if (of === "cells") pen.drawImage(picture(layer), cells.offset, cells.offset, columns * cells.side, rows * cells.side);
  for (const area of of === "areas" ? areas : []) paint(pen, shape(area.outline), `rgb(${rgb(layer, levels[area.number])})`);
  pen.restore();
}

function drawOverlay(pen, { colour, width, opacity, filled, polygons, lines, points }, pixel) {
  paint(pen, shape(polygons), filled && `${colour}8c`, colour, width * pixel);
  paint(pen, shape(lines), null, "#1c232b22", (width + 1) * pixel);
  pen.globalAlpha = opacity;
  paint(pen, shape(lines), null, colour, width * pixel);
  pen.globalAlpha = 1;
  for (const [x, y] of points) paint(pen, circle(x, y, 3.5 * pixel), colour, "white", pixel);
}

function drawStars(pen, view, layer, shown) {
  const radius = clamp(0.26 * gapPx(view), 0.4, 7), isLarge = radius > 4;
  const star = new Path2D();
  for (let tip = 0; tip < 10; tip++) {
    const length = radius * (tip % 2 ? 0.42 : 1), angle = (tip * Math.PI) / 5;
    star.lineTo(length * Math.sin(angle), -length * Math.cos(angle));
  }
  star.closePath();
  for (const station of shown) {
    const [x, y] = onScreen(view, station), ink = isDark(layer, station) ? "#ffffffc0" : "#211429b0";
    pen.translate(x, y);
    paint(pen, star, isLarge ? "white" : ink, isLarge && INK, 0.7);
    pen.translate(-x, -y);
  }
}

// The most extreme stations lie on top.
function drawDots(pen, view, layer, shown) {
  const { diverges } = layers[layer], level = ({ number }) => layers[layer].levels[number];
  const strength = (station) => (diverges ? Math.abs(level(station) / 127.5 - 1) : level(station) / 255);
  const radius = clamp(0.45 * gapPx(view), 1.5, 7);
  for (const station of [...shown].sort((a, b) => strength(a) - strength(b))) {
    const dot = circle(...onScreen(view, station), radius * (diverges ? 0.75 + strength(station) : 1));
    paint(pen, dot, `rgb(${rgb(layer, level(station))})`, "#5b657090", radius > 3 ? 0.7 : 0.3);
  }
}

// A crowd of flags gets smaller rings, to leave the colours in sight.
function drawFlags(pen, view, shown) {
  const flagged = shown.filter((station) => station.flag);
  const radius = gapPx(view) > 14 ? 8 : clamp(45 / Math.sqrt(flagged.length), 1.5, 4.5);
  for (const station of flagged) {
    const ring = circle(...onScreen(view, station), radius), width = Math.min(0.45 * radius, 2);
    paint(pen, ring, null, "white", 2 * width);
    paint(pen, ring, null, FLAG_INKS[station.flag], width);
  }
}

// Returns the room that its name takes.
function drawChosen(pen, view, { name = "", outline, ...spot }) {
  const [x, y] = onScreen(view, spot), font = `600 12px ${FONT}`, text = name.slice(0, 48);
  for (const [ink, width] of outline ? [] : [["white", 6], [CHOSEN, 3]]) paint(pen, circle(x, y, 10), null, ink, width);
  if (!name) return [x, y, 10, 10];
  const half = Object.assign(pen, { font }).measureText(text).width / 2 + 7;
  const middle = clamp(x, half + 2, view.width - half - 2), level = y + (y > view.height - 40 ? -25 : 25);
  paint(pen, box(middle - half, level - 10, 2 * half, 20), CHOSEN);
  write(pen, text, middle, level, { font, ink: "white" });
  return [middle, (y + level) / 2, half, 24];
}

// The names worth trying at this scale, best first.
function namesFor(view, shown) {
  const isClose = gapPx(view) > CLOSE_PX, inView = names.filter((label) => holds(view, label));
  const ofKind = (...kinds) => inView.filter((label) => kinds.includes(label.kind));
  const places = hasTiles ? [] : ofKind("borough", "water", "neighbourhood", "locality");
  const roomy = areas.filter((area) => area.room * view.scale > clamp(5 * area.name.length, 60, 140));
  const busiest = shown.slice(0, isClose ? 150 : hasTiles || places.length > 2 ? 0 : view.width / 60);
  const labelled = (items, kind) => items.map(({ name, x, y }) => ({ name: name.slice(0, 32), x, y, kind, angle: 0 }));
  const details = gapPx(view) > 20 ? ofKind(!hasTiles && "subway", "overlay", "area", "line") : [];
  return [...labelled(roomy, "area"), ...places, ...labelled(busiest, "station"), ...details];
}

// A name that would crowd an earlier one is left out.
function drawNames(pen, view, layer, labels, taken) {
  const done = new Set();
  for (const label of labels) {
    const style = LETTERING[label.kind], text = label.kind === "borough" ? label.name.toUpperCase() : label.name;
    const spot = { x: label.x, y: label.y + (style.drop ?? 0) / view.scale };
    const [x, y] = onScreen(view, spot), angle = (-label.angle * Math.PI) / 180;
    const half = Object.assign(pen, { font: style.font, letterSpacing: style.spacing ?? "0px" }).measureText(text).width / 2;
    const dx = half * Math.abs(Math.cos(angle)) + 4, dy = half * Math.abs(Math.sin(angle)) + 6;
    const room = style.room * (view.width < 400 ? 1.8 : 1);
    const crowds = ([a, b, da, db]) => Math.abs(a - x) < da + dx + room && Math.abs(b - y) < db + dy + room;
    const fits = within(view, [x - dx, y - dy]) && within(view, [x + dx, y + dy]);
    if (done.has(label.name) || !fits || taken.some(crowds)) continue;
    taken.push([x, y, dx, dy]);
    done.add(label.name);
    const inks = isDark(layer, spot) ? { ink: "white", halo: "#1f0d38b3" } : { halo: label.kind !== "water" && HALO };
    pen.save();
    if (label.kind === "subway") paint(pen, box(x - 3, y - style.drop - 3, 6, 6), style.ink, "white", 1);
    pen.translate(x, y);
    pen.rotate(angle);
    write(pen, text, 0, 0, { ...style, ...inks });
    pen.restore();
  }
}

function drawScaleBar(pen, view) {
  const longest = Math.min(view.width / 3, 110) / view.scale, power = 10 ** Math.floor(Math.log10(longest));
  const metres = power * [5, 2, 1].find((lead) => lead * power <= longest);
  const length = metres * view.scale, left = view.width - 12 - length, y = view.height - 12;
  const bar = new Path2D(`M${left} ${y - 4}v4h${length}v-4`);
  paint(pen, bar, null, HALO, 3);
  paint(pen, bar, null, INK, 1);
  write(pen, metres < 1000 ? `${metres} m` : `${metres / 1000} km`, left + length / 2, y - 10, { font: `10px ${FONT}`, halo: HALO });
}

function drawCorner(pen, view) {
  const font = `600 12px ${FONT}`;
  if (view.name) write(pen, view.name, 8, data.simulated ? 42 : 15, { font, halo: HALO, align: "left" });
  if (!data.simulated) return;
  paint(pen, box(8, 8, 108, 22), "#c21a1a");
  write(pen, "Simulated trips", 62, 19.5, { font, ink: "white" });
}

// Fine enough to print.
function drawStill(canvas) {
  const width = canvas.clientWidth || 360, height = width * Math.min(sheet.height / sheet.width, 1.8);
  const pen = penFor(canvas, width, height, Math.max(devicePixelRatio, 2));
  for (const view of wholeViews(width, height)) drawMap(pen, view, canvas.dataset.layer);
}

// The views on a page of their own, with a title, the legend and the credits.
function titledPicture(views, width, height, layer, chosen) {
  const { heading, title, ticks, opacity } = layers[layer], { system, when, credits } = data.caption;
  const [margin, top] = [20, 84], canvas = element("canvas", "");
  const pen = penFor(canvas, width + 2 * margin, top + height + 88 + 14 * credits.length, 2);
  const line = (text, y, font, ink) =>
    Object.assign(pen, { font: `${font} ${FONT}`, fillStyle: ink, textAlign: "left" }).fillText(text, 0, y, width);
  paint(pen, box(0, 0, canvas.width, canvas.height), "white");
  pen.translate(margin, top);
  line(system, -64, "600 12px", MUTED);
  line(heading, -42, "600 22px", INK);
  line(when, -18, "14px", INK);
  for (const view of views) drawMap(pen, view, layer, chosen);
  pen.translate(0, height);
  line(title, 18, "600 12px", INK);
  credits.forEach((credit, row) => line(credit, 78 + 14 * row, "10px", MUTED));
  const bar = Math.min(width, 420), step = bar / 256;
  for (let level = 0; level < 256; level++) paint(pen, box(level * step, 30, step + 0.5, 10), `rgb(${rgb(layer, level)})`);
  paint(pen, box(0, 30, bar + 1, 10), `rgb(255 255 255 / ${1 - opacity})`);
  for (const [share, label] of ticks) {
    paint(pen, new Path2D(`M${share * bar} 40v4`), null, MUTED, 1);
    write(pen, label, share * bar, 52, { font: `11px ${FONT}`, align: share < 0.01 ? "left" : share > 0.99 ? "right" : "center" });
  }
  return canvas;
}
