// What the page says of a station, an area or a spot. The sentences are in explorer.html: one is
// shown if it suits the layer and all its fields have a value.
const inRides = (value) => figure(data.signed ? Math.sinh(value) : Math.max(Math.expm1(value), 0));
const inPercent = (share) => `${figure(100 * share, 0)}%`;
const FORMATS = {
  variance: (value) => value.toFixed(3),
  change: (value) => (value >= 0.005 ? "+" : "") + inPercent(Math.expm1(value)),
  chance: inPercent,
  share: (logOdds) => inPercent(1 / (1 + Math.exp(-logOdds) * (1 / data.systemShare - 1))),
};
const probe = element("canvas", "").getContext("2d");

function valueAt(spot, name) {
  const value = name in cells.bands ? band(name)[cellAt(spot)] : NaN;
  return isNaN(value) ? null : (FORMATS[name] ?? inRides)(value);
}

function spotFields(spot, layer) {
  const nearest = least(stations.filter((station) => !station.closed), (station) => distance(station, spot));
  const around = areas.filter((area) => probe.isPointInPath(shape(area.outline), spot.x, spot.y, "evenodd"));
  const estimates = isShown(cellAt(spot))
    ? { typical: valueAt(spot, "mean"), low: valueAt(spot, "p05"), high: valueAt(spot, "p95"), value: valueAt(spot, layer) }
    : {};
  return {
    ...(around.length && { ...least(around, (area) => area.room) }),
    ...estimates,
    name: spot.name ?? "This spot",
    nearest: nearest.name,
    nearest_m: figure(distance(nearest, spot), 0),
    nearest_count: nearest.count,
  };
}

// A station's figures are its rows of the CSVs. Only a layer that has no column there is read from the grid.
function fieldsOf(chosen, layer) {
  if (!chosen) return {};
  if ("id" in chosen) return { ...chosen, value: chosen[layer] ?? valueAt(chosen, layer) };
  return chosen.outline ? chosen : spotFields(chosen, layer);
}

function readOut(chosen, layer) {
  const fields = fieldsOf(chosen, layer), has = (key) => Boolean(fields[key]);
  for (const line of every("#readout > *")) {
    const { layers: only, needs, lacks } = line.dataset, slots = every("[data-field]", line);
    const wanted = [...slots.map((slot) => slot.dataset.field), ...(needs?.split(" ") ?? [])];
    line.hidden = !((only?.split("|").includes(layer) ?? true) && wanted.every(has) && !has(lacks));
    for (const slot of slots) slot.textContent = fields[slot.dataset.field] ?? "";
  }
}
