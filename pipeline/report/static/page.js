// The embedded data, and what every script uses.
"use strict";
const byId = (id) => document.getElementById(id);
const every = (selector, root = document) => [...root.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const data = JSON.parse(byId("data").textContent);
document.body.classList.add("scripted");

// Text only ever enters the page as textContent, so it is never read as HTML.
function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function unpack(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

function remembered(make) {
  const made = new Map();
  return (key) => made.get(key) ?? made.set(key, make(key)).get(key);
}

// One decimal, until it is false precision.
function figure(value, decimals = Math.abs(value) < 99.95 ? 1 : 0) {
  return (Number(value.toFixed(decimals)) || 0).toLocaleString("en", { minimumFractionDigits: decimals });
}

const least = (items, cost) => items.reduce((best, next) => (cost(next) < cost(best) ? next : best));

function press(keys, event) {
  if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key]();
}
