// Links a report to its neighbours, which may not have existed when it was made.
{
  const reports = {{ reports|tojson }};
  const nav = document.getElementById("batch"), script = document.currentScript.src;
  const own = reports.find((report) => report.folder === nav?.dataset.report);

  const link = (report, rel, textContent) => {
    const href = new URL(`${encodeURI(report.folder)}/report.html`, script);
    nav.append(Object.assign(document.createElement("a"), { href, rel, textContent }));
  };

  if (own) {
    const siblings = reports.filter((report) => report.series === own.series), place = siblings.indexOf(own);
    const [previous, next] = [siblings[place - 1], siblings[place + 1]];
    if (previous) link(previous, "prev", `← Previous: ${previous.label}`);
    if (next) link(next, "next", `Next: ${next.label} →`);
    for (const other of reports) if (other.period === own.period && other !== own) link(other, "related", other.title);
  }
}
