// Draws one framed map. A view is its size in pixels, the ground at its top left, and pixels a metre.
const INK = "#1c232b", FONT = "Inter, system-ui, sans-serif";
const LETTERING = {
  borough: { font: `600 10px ${FONT}`, ink: "#39424c", spacing: "1.4px", room: 6 },
  water: { font: `italic 10px ${FONT}`, ink: "#4a7391", spacing: "0.4px", room: 6 },
  neighbourhood: { font: `10.5px ${FONT}`, ink: INK, spacing: "0px", room: 8 },
};
const FLAG_INKS = { busy: "#b35806", opened: "#b35806", quiet: "#542788", silent: INK, closed: INK };
const busiestFirst = [...stations.ids.keys()].sort((a, b) => Math.abs(stations.count[b]) - Math.abs(stations.count[a]));
const tiles = data.tiles && Object.assign(new Image(), { src: data.tiles });

const water = new Path2D(document.getElementById("water").getAttribute("d"));

const onScreen = (view, x, y) => [(x - view.x) * view.scale, (y - view.y) * view.scale];
const within = (view, [x, y]) => x > 0 && y > 0 && x < view.width && y < view.height;

// Sizes a canvas for the screen's pixels, and returns a pen that works in the page's.
function penFor(canvas, width, height, density = devicePixelRatio) {
  Object.assign(canvas, { width: Math.round(width * density), height: Math.round(height * density) });
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  pen.lineJoin = "round";
  return pen;
}

function paint(pen, path, fill, stroke, width) {
  if (fill) Object.assign(pen, { fillStyle: fill }).fill(path, "evenodd");
  if (stroke) Object.assign(pen, { strokeStyle: stroke, lineWidth: width }).stroke(path);
}

function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

function drawMap(pen, view, layer) {
  const frame = new Path2D();
  frame.rect(0, 0, view.width, view.height);
  pen.save();
  pen.clip(frame);
  paint(pen, frame, data.ink.ground);
  drawGround(pen, view, layer);
  const shown = busiestFirst
    .map((row) => ({ row, at: onScreen(view, stations.x[row], stations.y[row]) }))
    .filter(({ at }) => within(view, at));
  if (layer === "change") drawFlags(pen, view);
  else (isSurface(layer) ? drawStars : drawDots)(pen, view, layer, shown);
  if (!tiles) drawNames(pen, view, layer, shown);
  drawScaleBar(pen, view);
  if (data.simulated) drawStamp(pen);
  paint(pen, frame, null, "#9aa3ac", 2);
  pen.restore();
}

function drawGround(pen, view, layer) {
  pen.save();
  pen.scale(view.scale, view.scale);
  pen.translate(-view.x, -view.y);
  if (tiles) pen.drawImage(tiles, 0, 0, ...data.size);
  if (isSurface(layer)) {
    pen.globalAlpha = tiles ? data.ink.overTiles : 1;
    pen.drawImage(picture(layer), cells.offset, cells.offset, columns * cells.side, rows * cells.side);
    pen.globalAlpha = 1;
  }
  if (data.masked || !isSurface(layer)) paint(pen, water, data.ink.water, data.ink.shore, 0.5 / view.scale);
  else paint(pen, water, null, "#ffffffa0", 0.8 / view.scale);
  pen.restore();
}

function drawStars(pen, view, layer, shown) {
  const radius = clamp(0.26 * stations.spacing * view.scale, 0.4, 7), isLarge = radius > 4;
  const star = new Path2D();
  for (let tip = 0; tip < 10; tip++) {
    const length = radius * (tip % 2 ? 0.42 : 1), angle = (tip * Math.PI) / 5;
    star.lineTo(length * Math.sin(angle), -length * Math.cos(angle));
  }
  star.closePath();
  for (const { row, at: [x, y] } of shown) {
    const ink = isDark(layer, stations.x[row], stations.y[row]) ? "#ffffffc0" : "#211429b0";
    pen.translate(x, y);
    paint(pen, star, isLarge ? "white" : ink, isLarge && INK, 0.7);
    pen.translate(-x, -y);
  }
}

// The most extreme stations lie on top.
function drawDots(pen, view, layer, shown) {
  const levels = stationLevels(layer), rgb = palette(layer), { diverges } = data.layers[layer];
  const strength = ({ row }) => (diverges ? Math.abs(levels[row] / 127.5 - 1) : levels[row] / 255);
  const radius = clamp(0.45 * stations.spacing * view.scale, 1.5, 7);
  for (const dot of [...shown].sort((a, b) => strength(a) - strength(b))) {
    const colour = `rgb(${rgb.subarray(3 * levels[dot.row], 3 * levels[dot.row] + 3)})`;
    const size = radius * (diverges ? 0.75 + strength(dot) : 1);
    paint(pen, circle(...dot.at, size), colour, "#5b657090", radius > 3 ? 0.7 : 0.3);
  }
}

function drawFlags(pen, view) {
  for (const [x, y, kind] of stations.flags) {
    const ring = circle(...onScreen(view, x, y), 4.5);
    paint(pen, ring, null, "white", 4);
    paint(pen, ring, null, FLAG_INKS[kind], 2);
  }
}

// Names are tried in order, and one that would crowd another is left out.
function drawNames(pen, view, layer, shown) {
  const isSmall = view.width < 400;
  const isClose = stations.spacing * view.scale > 45;
  const named = shown.slice(0, isClose ? 150 : data.places.length ? 0 : 30);
  const labels = named.map(({ row }) => [
    stations.names[row].slice(0, 32), "neighbourhood", stations.x[row], stations.y[row] + 19 / view.scale, 0,
  ]);
  const taken = [], done = new Set();
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineWidth: 2.6 });
  for (const [name, kind, east, south, degrees] of [...data.places, ...labels]) {
    if (!isClose && !data.places.length && done.size > view.width / 120) break;
    const style = LETTERING[kind], text = kind === "borough" ? name.toUpperCase() : name;
    Object.assign(pen, { font: style.font, letterSpacing: style.spacing });
    const [x, y] = onScreen(view, east, south), angle = (-degrees * Math.PI) / 180;
    const half = pen.measureText(text).width / 2, room = style.room * (isSmall ? 1.8 : 1);
    const dx = half * Math.abs(Math.cos(angle)) + 4, dy = half * Math.abs(Math.sin(angle)) + 6;
    const crowds = ([a, b, da, db]) => Math.abs(a - x) < da + dx + room && Math.abs(b - y) < db + dy + room;
    const fits = within(view, [x - dx, y - dy]) && within(view, [x + dx, y + dy]);
    if (done.has(name) || !fits || taken.some(crowds)) continue;
    taken.push([x, y, dx, dy]);
    done.add(name);
    const onDark = isDark(layer, east, south);
    pen.save();
    pen.translate(x, y);
    pen.rotate(angle);
    Object.assign(pen, { strokeStyle: onDark ? "#1f0d38b3" : "#ffffffc0", fillStyle: onDark ? "white" : style.ink });
    if (kind !== "water") pen.strokeText(text, 0, 0);
    pen.fillText(text, 0, 0);
    pen.restore();
  }
}

function drawScaleBar(pen, view) {
  const longest = Math.min(view.width / 3, 110) / view.scale, power = 10 ** Math.floor(Math.log10(longest));
  const metres = power * [5, 2, 1].find((lead) => lead * power <= longest);
  const length = metres * view.scale, left = view.width - 12 - length, y = view.height - 12;
  const bar = new Path2D(`M${left} ${y - 4}v4h${length}v-4`);
  paint(pen, bar, null, "#ffffffc0", 3);
  paint(pen, bar, null, INK, 1);
  Object.assign(pen, { font: `10px ${FONT}`, letterSpacing: "0px", fillStyle: INK, textAlign: "center", textBaseline: "middle" });
  const label = [metres < 1000 ? `${metres} m` : `${metres / 1000} km`, left + length / 2, y - 10];
  Object.assign(pen, { strokeStyle: "#ffffffc0", lineWidth: 2.6 }).strokeText(...label);
  pen.fillText(...label);
}

function drawStamp(pen) {
  Object.assign(pen, { font: `600 12px ${FONT}`, fillStyle: "#c21a1a" }).fillRect(8, 8, 108, 22);
  Object.assign(pen, { fillStyle: "white" }).fillText("Simulated trips", 62, 19.5);
}

// The whole system, or each of its far-apart towns, fine enough to print.
function drawStill(canvas) {
  const [across, down] = [0, 1].map((axis) => Math.max(...data.frames.map((f) => f[axis] + f[axis + 2])));
  const width = canvas.clientWidth || 360, scale = Math.min(width / across, (1.8 * width) / down);
  const pen = penFor(canvas, width, down * scale, Math.max(devicePixelRatio, 2));
  const spare = data.frames.length > 1 ? 0 : width / scale - across;
  for (const [left, top, w, h, x, y] of data.frames) {
    pen.save();
    pen.translate(left * scale, top * scale);
    drawMap(pen, { width: (w + spare) * scale, height: h * scale, x: x - spare / 2, y, scale }, canvas.dataset.layer);
    pen.restore();
  }
}
