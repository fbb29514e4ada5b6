// Finds a station, and shows its counts and flags over all periods.
const MOST_MATCHES = 8;
const SAME_SPOT = 0.001; // degrees, about 100 m

const wordsOf = (text) =>
  text
    .normalize("NFD")
    .toLowerCase()
    .replace(/\p{M}|(?<=\d)(st|nd|rd|th)\b/gu, "")
    .match(/[\p{L}\p{N}]+/gu) ?? [];

const nameAndId = ({ id, name }) => (id === name ? [name] : [name, " ", element("small", {}, id)]);

let everyStation;
async function loadHistory() {
  const months = await Promise.all(data.history.map(load));
  const named = (station) => ({ ...station, words: wordsOf(`${station.name} ${station.id}`) });
  // Later months come later, so each station ends up under its newest name.
  everyStation ??= [
    ...new Map(months.flatMap((month) => month.stations).map((s) => [s.id, s])).values(),
  ].map(named);
  return months;
}

function stationsMatching(text) {
  const wanted = wordsOf(text);
  const exactness = (station) =>
    (station.id === text.trim()) * 100 +
    wanted.filter((word) => station.words.includes(word)).length +
    wanted.filter((word, place) => station.words[place] === word).length / 10;
  const newest = new Map(everyStation.map((station) => [station.name, station]));
  const isOldNumber = (station) =>
    newest.get(station.name) !== station && isRenumbered(station, newest.get(station.name));
  return everyStation
    .filter((station) => station.id === text.trim() || !isOldNumber(station))
    .filter(
      (station) =>
        wanted.length && wanted.every((word) => station.words.some((own) => own.startsWith(word))),
    )
    .sort((a, b) => exactness(b) - exactness(a) || a.name.length - b.name.length);
}

// Operators renumber stations, so one of the same name on the same spot is the same station.
const isRenumbered = (a, b) =>
  a.name === b.name &&
  a.x !== null &&
  Math.abs(a.x - b.x) < SAME_SPOT &&
  Math.abs(a.y - b.y) < SAME_SPOT;

// What each report says of the station, by folder. `count` is null where it was not open.
function historyOf(station, months) {
  const found = new Map();
  for (const { stations, reports } of months) {
    const rowsWhere = (test) => [...stations.keys()].filter((n) => test(stations[n]));
    const rows = [
      ...rowsWhere((s) => s.id === station.id),
      ...rowsWhere((s) => isRenumbered(s, station)),
    ];
    for (const { folder, counts, open_days, flags } of reports) {
      const n = rows.find((own) => counts[own] !== null) ?? rows[0];
      if (n !== undefined)
        found.set(folder, {
          id: stations[n].id,
          count: counts[n],
          days: open_days[n],
          flag: flags[n],
        });
    }
  }
  return found;
}

function drawHistory(canvas, counted, series) {
  const own = data.reports.filter(
    (report) => report.series === series && counted.get(report.folder)?.count != null,
  );
  const rates = own.map(
    ({ folder, days }) => counted.get(folder).count / (counted.get(folder).days ?? days),
  );
  const top = Math.max(1, ...rates),
    bottom = Math.min(0, ...rates),
    context = canvas.getContext("2d");
  const step = canvas.width / data.periods.length,
    width = Math.max(1, Math.min(0.7 * step, 60));
  const down = (rate) => (canvas.height * (top - rate)) / (top - bottom);
  context.fillStyle = data.windows[series].colour;
  own.forEach(({ period }, n) =>
    context.fillRect(
      shareOfSpan(period) * canvas.width - width / 2,
      down(0),
      width,
      down(rates[n]) - down(0),
    ),
  );
  return rates.length
    ? `${figure(Math.min(...rates), 1)} to ${figure(Math.max(...rates), 1)} ${data.noun} per open day`
    : "never open";
}

function historyChart(counted, series) {
  const canvas = element("canvas", { width: 1400, height: 160 }),
    range = drawHistory(canvas, counted, series);
  const caption = element(
    "small",
    {},
    [data.windows[series].title, range].filter(Boolean).join(": "),
  );
  return element("figure", {}, element("figcaption", {}, caption), canvas);
}

function historyCell(report, counted) {
  if (!report) return ["–"];
  const { id, count = null, days, flag } = counted.get(report.folder) ?? {};
  const note = [days && `open ${days} of ${report.days} days`, flag].filter(Boolean).join(", ");
  const view = id === undefined ? "" : `#${new URLSearchParams({ layer: "mean", station: id })}`;
  return [
    element("small", { className: flag ? "short" : "" }, note),
    linkTo(report, count === null ? "not open" : figure(count), view),
  ];
}

async function showStation(id) {
  const months = await loadHistory(),
    station = everyStation.find((own) => own.id === id);
  if (!station) return;
  const counted = historyOf(station, months),
    windows = [...data.windows.keys()];
  const periods = data.periods.filter(([period]) => reportsByPeriod.has(period)).reverse();
  byId("station-name").replaceChildren(...nameAndId(station));
  byId("station-charts").replaceChildren(...windows.map((series) => historyChart(counted, series)));
  byId("station-counts").replaceChildren(
    ...periods.map(([period, label]) =>
      row([label], ...windows.map((series) => historyCell(reportIn(period, series), counted))),
    ),
  );
  byId("matches").replaceChildren();
  byId("station").hidden = false;
  byId("history").scrollIntoView();
  byId("station-name").focus({ preventScroll: true });
}

function startHistory() {
  const search = byId("search"),
    list = byId("matches");
  const say = (text) => list.replaceChildren(element("li", {}, element("small", {}, text)));
  const fail = (error) => say(error.message);

  function showLinkedStation() {
    const id = new URLSearchParams(location.hash.slice(1)).get("station");
    if (id !== null) showStation(id).catch(fail);
  }

  async function listMatches() {
    await loadHistory();
    const item = ({ id, name }) =>
      element(
        "li",
        {},
        element(
          "a",
          { href: `#${new URLSearchParams({ station: id })}` },
          ...nameAndId({ id, name }),
        ),
      );
    list.replaceChildren(...stationsMatching(search.value).slice(0, MOST_MATCHES).map(item));
    if (search.value.trim() && !list.children.length) say("No station matches.");
  }

  search.onfocus = search.oninput = () => listMatches().catch(fail);
  byId("find").onsubmit = (event) => {
    event.preventDefault();
    listMatches().then(() => list.querySelector("a")?.click(), fail);
  };
  byId("find").onkeydown = (event) => {
    const stops = [search, ...list.querySelectorAll("a")],
      by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + by]?.focus();
  };
  // A link to the station that is already in the address changes no hash.
  addEventListener(
    "click",
    (event) => event.target.closest("a")?.href === location.href && showLinkedStation(),
  );
  addEventListener("hashchange", showLinkedStation);
  showLinkedStation();
}
