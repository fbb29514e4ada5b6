// The embedded data, and the surface as values and as pictures. map_data.py describes the format.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const { cells, stations } = data;
const [rows, columns] = cells.shape;

function unpack(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

function remembered(make) {
  const made = new Map();
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key);
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const state = unpack(cells.state);
const palette = remembered((name) => unpack(data.layers[name].colours));
const stationLevels = remembered((name) => unpack(data.layers[name].levels));
const isSurface = (name) => name in cells.bands;

const band = remembered((name) => {
  const { low, step, codes } = cells.bands[name];
  const packed = new Uint16Array(unpack(codes).buffer), values = new Float32Array(state.length);
  for (let cell = 0, next = 0; cell < state.length; cell++) {
    if (state[cell] > 1) values[cell] = low + step * packed[next++];
  }
  return values;
});

// The cell under a position, or -1 where surface.tif has no value.
function cellAt(x, y) {
  if (x < 0 || y < 0 || x >= data.size[0] || y >= data.size[1]) return -1;
  const along = (metres, count) => clamp(Math.floor((metres - cells.offset) / cells.side), 0, count - 1);
  const cell = along(y, rows) * columns + along(x, columns);
  return state[cell] & 1 ? cell : -1;
}

function levelOf(name, value) {
  const { low, high } = data.layers[name];
  return Math.round(clamp((value - low) / (high - low), 0, 1) * 255);
}

function isDark(name, x, y) {
  const cell = isSurface(name) ? cellAt(x, y) : -1;
  if (cell < 0) return false;
  const rgb = palette(name), at = 3 * levelOf(name, band(name)[cell]);
  return 0.299 * rgb[at] + 0.587 * rgb[at + 1] + 0.114 * rgb[at + 2] < 135;
}

// Values are enlarged and then coloured, so that every pixel is a colour of the legend.
const picture = remembered((name) => {
  const zoom = clamp(Math.floor(Math.sqrt(1.2e6 / state.length)), 1, 12);
  const image = new ImageData(columns * zoom, rows * zoom), pixels = image.data;
  const values = band(name), rgb = palette(name), depths = state.map((byte) => byte >> 1);
  for (let py = 0; py < image.height; py++) {
    const y = clamp((py + 0.5) / zoom - 0.5, 0, rows - 1), top = Math.floor(y), down = y - top;
    for (let px = 0; px < image.width; px++) {
      const x = clamp((px + 0.5) / zoom - 0.5, 0, columns - 1), left = Math.floor(x), across = x - left;
      const a = top * columns + left, b = a + (across > 0), c = a + (down > 0) * columns, d = c + b - a;
      if (!depths[a]) continue;
      const mix = (of) =>
        (of[a] + (of[b] - of[a]) * across) * (1 - down) + (of[c] + (of[d] - of[c]) * across) * down;
      const at = 4 * (py * image.width + px), colour = 3 * levelOf(name, mix(values));
      for (let channel = 0; channel < 3; channel++) pixels[at + channel] = rgb[colour + channel];
      pixels[at + 3] = 255 * (((mix(depths) - 64) * zoom) / 20 + 0.5);
    }
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
});
