// Two reports side by side, in one frame and on one scale that fits them both.
const [fromRides, toRides] = data.signed ? [Math.asinh, Math.sinh] : [Math.log1p, Math.expm1];
const MAP_PIXELS = 900;

const nameOf = ({ label, series }) =>
  [label, data.windows[series].title].filter(Boolean).join(" · ");

async function loadMap(report) {
  const map = await load(report.map),
    image = element("img", { src: map.cells });
  await image.decode();
  return { ...map, image };
}

function sharedScale(maps) {
  const most = Math.ceil(
    toRides(Math.max(...maps.flatMap((map) => [map.high, -map.low]), fromRides(1))),
  );
  const low = data.signed ? -fromRides(most) : 0,
    high = fromRides(most);
  return { most, share: (value) => Math.max(0, Math.min(1, (value - low) / (high - low))) };
}

// A cell's grey is 0 for bare land, 1 for water, and otherwise runs from `low` to `high`.
function coloured({ image, low, high }, scale) {
  const canvas = element("canvas", { width: image.width, height: image.height }),
    context = canvas.getContext("2d");
  context.drawImage(image, 0, 0);
  const pixels = context.getImageData(0, 0, image.width, image.height);
  const colourOf = (grey) =>
    data.ground[grey] ??
    data.palette[Math.round(255 * scale.share(low + ((high - low) * (grey - 2)) / 253))];
  for (let at = 0; at < pixels.data.length; at += 4) pixels.data.set(colourOf(pixels.data[at]), at);
  context.putImageData(pixels, 0, 0);
  return canvas;
}

function drawMap(canvas, map, maps, scale) {
  const alike = maps.filter((other) => other.crs === map.crs);
  const [west, south, east, north] = [Math.min, Math.min, Math.max, Math.max].map((end, n) =>
    end(...alike.map((m) => m.bounds[n])),
  );
  const zoom = MAP_PIXELS / Math.max(east - west, north - south),
    [left, bottom, right, top] = map.bounds;
  Object.assign(canvas, { width: zoom * (east - west), height: zoom * (north - south) });
  const box = [left - west, north - top, right - left, top - bottom].map((metres) => zoom * metres);
  canvas.getContext("2d").drawImage(coloured(map, scale), ...box);
}

function drawLegend(bar, { most, share }) {
  const round = [1, 10, 100, 1000]
    .flatMap((power) => [power, 2 * power, 5 * power])
    .filter((rides) => rides < most);
  const ticks = [];
  for (const rides of [
    0,
    most,
    ...round,
    ...(data.signed ? [-most, ...round.map((gain) => -gain)] : []),
  ]) {
    const at = share(fromRides(rides));
    if (ticks.every((tick) => Math.abs(tick.at - at) > 0.09)) ticks.push({ at, rides });
  }
  bar.replaceChildren(
    ...ticks.map(({ at, rides }) =>
      element("small", { style: `left:${100 * at}%` }, figure(rides)),
    ),
  );
}

function differenceOf(first, second) {
  const more = second.per_day - first.per_day;
  if (Math.abs(more) < 0.05) return `Both have as many ${data.noun} per day.`;
  const share =
    data.signed || !first.per_day
      ? ""
      : ` (${more < 0 ? "−" : "+"}${figure((100 * Math.abs(more)) / first.per_day)}%)`;
  return `The second has ${figure(Math.abs(more))} ${more < 0 ? "fewer" : "more"} ${data.noun} per day than the first${share}.`;
}

function startCompare() {
  const sides = [...document.querySelectorAll("#compare figure")],
    menus = sides.map((side) => side.querySelector("select"));
  const mapped = data.reports.filter((report) => report.map),
    latest = mapped.at(-1);
  const chosen = () => menus.map((menu) => mapped.find((report) => report.folder === menu.value));
  if (!latest) return;

  async function show() {
    const reports = chosen(),
      maps = await Promise.all(reports.map(loadMap)),
      scale = sharedScale(maps);
    if (chosen().some((report, n) => report !== reports[n])) return; // overtaken by a later choice
    sides.forEach((side, n) => {
      drawMap(side.querySelector("canvas"), maps[n], maps, scale);
      const total = linkTo(reports[n], `${figure(reports[n].per_day)} ${data.noun} per day`);
      side
        .querySelector("figcaption")
        .replaceChildren(element("small", {}, nameOf(reports[n])), total);
    });
    drawLegend(byId("compare-scale"), scale);
    byId("difference").textContent = differenceOf(...reports);
  }

  const refresh = () => show().catch((error) => (byId("difference").textContent = error.message));
  const earlier = mapped.findLast((report) => report.series === latest.series && report !== latest);
  const start = [
    mapped.find((report) => report.period === latest.like && report.series === latest.series) ??
      earlier ??
      mapped[0],
    latest,
  ];
  menus.forEach((menu, n) => {
    menu.append(...mapped.map((report) => new Option(nameOf(report), report.folder)).reverse());
    menu.value = start[n].folder;
    menu.onchange = refresh;
  });
  refresh();
}
