// Pictures and the selection, as files.

import { all, make } from "corank/common.js";

const PNG_WIDTH = 2000;

function download(name, blob) {
  const anchor = make("a", { href: URL.createObjectURL(blob), download: name.replace(/[^\p{L}\p{N}._-]+/gu, "-").slice(-120) });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

// The SVG within an image of the page.
export function pictureOf(image) {
  const bytes = Uint8Array.from(atob(image.src.split(",")[1]), (letter) => letter.charCodeAt(0));
  return new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml").documentElement;
}

// `draw` gives a new SVG, which is changed here.
export function offerPicture(holder, name, draw) {
  for (const button of all("[data-save]", holder)) {
    button.onclick = async () => {
      const svg = draw(), [, , width, height] = svg.getAttribute("viewBox").split(" ").map(Number);
      svg.prepend(make("rect", { width, height, fill: "white" }));
      svg.setAttribute("width", width);
      svg.setAttribute("height", height);
      const blob = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
      download(`${name}.${button.dataset.save}`, button.dataset.save === "svg" ? blob : await asPng(blob, height / width));
    };
  }
}

async function asPng(svg, aspect) {
  const image = make("img", { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = make("canvas", { width: PNG_WIDTH, height: Math.round(PNG_WIDTH * aspect) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((done) => canvas.toBlob(done));
}

// A name that a spreadsheet would run as a formula gets an apostrophe.
export function saveTable(name, rows) {
  const cell = (value) => {
    if (typeof value !== "string") return Number.isFinite(value) ? value : "";
    return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
  };
  download(`${name}.csv`, new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell)}\r\n`)], { type: "text/csv" }));
}
