// What the other scripts share.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const reportsByPeriod = Map.groupBy(data.reports, (report) => report.period);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const row = (heading, ...cells) =>
  element(
    "tr",
    {},
    element("th", { scope: "row" }, ...heading),
    ...cells.map((cell) => element("td", {}, ...cell)),
  );

const figure = (number, digits = Math.abs(number) < 10 ? 1 : 0) =>
  number.toLocaleString("en", { maximumFractionDigits: digits });
const reportIn = (period, series) =>
  reportsByPeriod.get(period)?.find((report) => report.series === series);
const linkTo = (report, text, view = "") =>
  element("a", { href: `${encodeURI(report.folder)}/report.html${view}` }, text);

// A page opened from a disk may not fetch, so data comes as scripts that hand over a payload.
const loaded = new Map();
function load(src) {
  const start = (resolve, reject) => {
    const onload = (event) => resolve(event.target.payload);
    const onerror = () =>
      reject(new Error(`${src} is missing. Reload the page, or run batch again.`));
    document.head.append(element("script", { src, onload, onerror }));
  };
  if (!loaded.has(src)) loaded.set(src, new Promise(start));
  return loaded.get(src);
}

function sayHowLongAgo(time) {
  const days = Math.floor((Date.now() - Date.parse(time.dateTime)) / 86_400_000);
  if (days >= 2) time.after(element("b", { className: "short" }, ` (${figure(days)} days ago)`));
}
