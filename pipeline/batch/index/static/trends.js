// Reads the trend chart out for one period, chosen by pointer, touch or keyboard.
const shareOfSpan = (period) => (Date.parse(period) - data.span[0]) / (data.span[1] - data.span[0]);

function readOut(index) {
  const [period, label] = data.periods[index],
    slider = byId("period");
  slider.value = index;
  slider.setAttribute("aria-valuetext", label);
  byId("period-label").textContent = label;
  byId("trends").style.setProperty("--at", shareOfSpan(period));
  for (const [series, line] of [...byId("readout").tBodies[0].rows].entries()) {
    const report = reportIn(period, series);
    const cells = report
      ? [
          linkTo(report, figure(report.per_day)),
          report.change || "–",
          report.mae.toFixed(2),
          `${figure(100 * report.coverage)}%`,
        ]
      : ["No report", "", "", ""];
    line.querySelectorAll("td").forEach((cell, column) => cell.replaceChildren(cells[column]));
  }
}

function startTrends() {
  const slider = byId("period"),
    last = data.periods.length - 1;
  const shares = data.periods.map(([period]) => shareOfSpan(period));
  const step = (by) => readOut(Math.max(0, Math.min(last, slider.valueAsNumber + by)));

  function follow(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const distances = shares.map((share) => Math.abs(share - (event.clientX - left) / width));
    readOut(distances.indexOf(Math.min(...distances)));
  }

  for (const plot of document.querySelectorAll(".plot"))
    plot.onpointerdown = plot.onpointermove = follow;
  slider.max = last;
  slider.oninput = () => step(0);
  byId("earlier").onclick = () => step(-1);
  byId("later").onclick = () => step(1);
  readOut(last);
}
