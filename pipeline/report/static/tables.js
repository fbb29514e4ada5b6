// Tables sort and grow, and their links give the CSVs even when this file travels alone.
// A row is its key on the map, its bar's share, and then its cells.
function numberIn(text) {
  if (!text) return -Number.MAX_VALUE;
  const dated = text.match(/^(\d+) ([A-Z][a-z]{2}) (\d\d:\d\d)$/);
  return dated ? Date.parse(`${dated[2]} ${dated[1]}, 2000 ${dated[3]}`) : Number(text.replace(/[,%:]/g, ""));
}

function startTable(listing) {
  const body = listing.querySelector("tbody"), headings = every("th", listing);
  const all = data.tables[listing.dataset.table];
  const more = element("button", "Show more"), collator = new Intl.Collator("en", { numeric: true });
  let shown = body.rows.length;

  function row([key, share, ...texts]) {
    const tr = element("tr", "", { className: share < 0 ? "loss" : "" });
    tr.style.setProperty("--share", Math.abs(share));
    tr.append(...texts.map((text, column) => element("td", text, { className: headings[column].className })));
    const href = listing.dataset.link + encodeURIComponent(key);
    if (key) tr.cells[0].replaceChildren(element("a", texts[0], { href, title: "Show on the map" }));
    return tr;
  }

  function refresh() {
    body.replaceChildren(...all.slice(0, shown).map(row));
    listing.querySelector(".shown")?.replaceChildren(figure(shown, 0));
    more.hidden = shown >= all.length;
  }

  function sortBy(heading, column) {
    const isNumber = heading.classList.contains("n"), was = heading.ariaSort;
    const descends = was ? was === "ascending" : isNumber;
    const order = (a, b) => (isNumber ? numberIn(a) - numberIn(b) : collator.compare(a, b));
    all.sort((a, b) => (descends ? -1 : 1) * order(a[column + 2], b[column + 2]));
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = descends ? "descending" : "ascending";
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

async function offerFile([name, gzipped]) {
  const stream = new Blob([unpack(gzipped)]).stream().pipeThrough(new DecompressionStream("gzip"));
  const href = URL.createObjectURL(await new Response(stream, { headers: { "Content-Type": "text/csv" } }).blob());
  for (const link of every(`a[href="${name}"]`)) Object.assign(link, { href, download: name });
}

every(".listing").forEach(startTable);
Object.entries(data.files).forEach(offerFile);
