// Users' text reaches the page only as textContent, never as markup.

export const DATA = JSON.parse(document.getElementById("data").textContent);
export const byId = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");

export function make(tag, attributes = {}, ...children) {
  const drawn = /^(svg|g|path|line|text|circle)$/.test(tag);
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export async function inflate(text) {
  const raw = atob(text), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Replaces every packed array within a value by its numbers.
export async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if ("planes" in value) {
    const bytes = await inflate(value.planes), numbers = new Uint32Array(bytes.length / value.width);
    for (let plane = 0; plane < value.width; plane++) {
      for (let i = 0; i < numbers.length; i++) numbers[i] |= bytes[plane * numbers.length + i] << (8 * plane);
    }
    return numbers;
  }
  for (const key of Object.keys(value)) value[key] = await unpack(value[key]);
  return value;
}
