// The layers as values and as pictures. map_data.py describes the format.
const { cells, layers } = data;
const [rows, columns] = cells.shape;
const state = unpack(cells.state);
const NO_VALUE = 65535;

const palette = remembered((name) => unpack(layers[name].colours));
const UNKNOWN = data.ink.unknown.match(/\w\w/g).map((hex) => parseInt(hex, 16));
const rgb = (name, level) => (level < 0 ? UNKNOWN : palette(name).subarray(3 * level, 3 * level + 3));
const isSurface = (name) => layers[name].of === "cells";

const band = remembered((name) => {
  const { low, step, codes } = cells.bands[name];
  const packed = new Uint16Array(unpack(codes).buffer), values = new Float32Array(state.length).fill(NaN);
  for (let cell = 0, next = 0; cell < state.length; cell++) {
    const code = state[cell] > 1 ? packed[next++] : NO_VALUE;
    if (code !== NO_VALUE) values[cell] = low + step * code;
  }
  return values;
});

// The cell under a position, or -1 off the grid.
function cellAt({ x, y }) {
  if (x < 0 || y < 0 || x >= data.size[0] || y >= data.size[1]) return -1;
  const along = (metres, count) => clamp(Math.floor((metres - cells.offset) / cells.side), 0, count - 1);
  return along(y, rows) * columns + along(x, columns);
}

const isShown = (cell) => Boolean(state[cell] & 1);

function levelOf(name, value) {
  const { low, high } = layers[name];
  return Math.round(clamp((value - low) / (high - low), 0, 1) * 255);
}

function isDark(name, spot) {
  const cell = cellAt(spot);
  if (!isSurface(name) || !isShown(cell) || isNaN(band(name)[cell])) return false;
  const [red, green, blue] = rgb(name, levelOf(name, band(name)[cell]));
  return (255 - 0.299 * red - 0.587 * green - 0.114 * blue) * layers[name].opacity > 120;
}

// Values are enlarged and then coloured, so that every pixel is a colour of the legend.
const picture = remembered((name) => {
  const zoom = clamp(Math.floor(Math.sqrt(1.2e6 / state.length)), 1, 12);
  const image = new ImageData(columns * zoom, rows * zoom), pixels = image.data;
  const values = band(name), colours = palette(name), depths = state.map((byte) => byte >> 1);
  for (let py = 0; py < image.height; py++) {
    const y = clamp((py + 0.5) / zoom - 0.5, 0, rows - 1), top = Math.floor(y), down = y - top;
    for (let px = 0; px < image.width; px++) {
      const x = clamp((px + 0.5) / zoom - 0.5, 0, columns - 1), left = Math.floor(x), across = x - left;
      const a = top * columns + left, b = a + (across > 0), c = a + (down > 0) * columns, d = c + b - a;
      if (!depths[a] || !depths[b] || !depths[c] || !depths[d]) continue;
      const mix = (of) =>
        (of[a] + (of[b] - of[a]) * across) * (1 - down) + (of[c] + (of[d] - of[c]) * across) * down;
      const at = 4 * (py * image.width + px), colour = 3 * levelOf(name, mix(values));
      for (let channel = 0; channel < 3; channel++) pixels[at + channel] = colours[colour + channel] ?? UNKNOWN[channel];
      pixels[at + 3] = 255 * (((mix(depths) - 64) * zoom) / 20 + 0.5);
    }
  }
  const canvas = element("canvas", "", { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
});
