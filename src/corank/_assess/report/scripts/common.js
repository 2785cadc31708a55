// Users' text reaches the page only as textContent, never as markup.

export const DATA = JSON.parse(document.getElementById("data").textContent);
export const INK = "#1c2229", MUTED = "#56616d";
export const FONT = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 12, fill: INK };
export const IN_ORDER = new Intl.Collator("en", { numeric: true });
export const byId = (id) => document.getElementById(id);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const number = (value) => value.toLocaleString("en");
export const shortened = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);

export function make(tag, attributes = {}, ...children) {
  const isDrawn = /^(svg|g|path|rect|text|image)$/.test(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function link(text, act) {
  return Object.assign(make("button", { type: "button", class: "link" }, make("bdi", {}, text)), { onclick: act });
}

const ruler = document.createElement("canvas").getContext("2d");
export function widthOf(text, size = 12) {
  ruler.font = `${size}px ${FONT["font-family"]}`;
  return ruler.measureText(text).width;
}

// A legend within a picture. Each entry has a text, and a sample that is drawn about 0, 0.
export function legend(entries, top, width) {
  const group = make("g", { class: "entries" });
  let [x, y] = [8, top + 12];
  for (const { text, sample, size = 26 } of entries) {
    const words = shortened(text, 2 * Math.floor((width - size - 20) / 14)), length = size + 18 + widthOf(words);
    if (x > 8 && x + length > width) [x, y] = [8, y + 18];
    group.append(make("g", { transform: `translate(${x + size / 2} ${y})` }, sample, make("text", { x: size / 2 + 4, y: 4 }, words)));
    x += length;
  }
  return { group, bottom: y + 14 };
}

export async function inflate(text) {
  const raw = atob(text), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Replaces every array that packing.py packed within a value by its numbers.
export async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if ("planes" in value) {
    const bytes = await inflate(value.planes), numbers = new Uint32Array(bytes.length / value.width);
    for (let plane = 0; plane < value.width; plane++) {
      for (let i = 0; i < numbers.length; i++) numbers[i] |= bytes[plane * numbers.length + i] << (8 * plane);
    }
    if (!value.steps) return numbers;
    const fractions = new Float64Array(numbers.length);
    for (let i = 0; i < numbers.length; i++) fractions[i] = numbers[i] ? (numbers[i] - value.zero) / value.steps : NaN;
    return fractions;
  }
  for (const key of Object.keys(value)) value[key] = await unpack(value[key]);
  return value;
}
