// The curves, drawn to the width that they are given.

import { byId, DATA, make } from "corank/common.js";

const SHAPES = [
  "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0", "M-3-3h6v6h-6z", "M0-4.5L4.5 0 0 4.5-4.5 0z", "M0-4.5L4 3.5h-8z",
  "M0 4.5L4-3.5h-8z", "M-4.5 0L3.5-4v8z", "M4.5 0L-3.5-4v8z", "M-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
];
const DASHES = { own: ["none"], pca: ["7 4", "9 3 2 3", "14 4"], shuffled: ["2 3"] };

function stroke(series) {
  const width = series.kind === "own" ? 2.2 : 1.4;
  const dashes = DASHES[series.kind], place = DATA.series.filter(({ kind }) => kind === series.kind).indexOf(series);
  return { fill: "none", stroke: series.colour, "stroke-width": width, "stroke-dasharray": dashes.at(place % dashes.length) };
}

// Shapes tell the lines apart without colour.
function shape(series, x, y) {
  const d = SHAPES[DATA.series.indexOf(series) % SHAPES.length];
  return series.kind === "own" ? make("path", { d, fill: series.colour, transform: `translate(${x} ${y})` }) : "";
}

export function drawLegend() {
  const many = DATA.series.filter((series) => series.kind === "shuffled").length > 2;
  const shown = DATA.series.filter((series) => !many || series.kind !== "shuffled");
  if (many) shown.push({ name: "each, shuffled within clusters", kind: "shuffled", colour: "#666666" });
  for (const series of shown) {
    const line = make("path", { d: "M0 7h30", ...stroke(series) });
    const sample = make("svg", { width: 30, height: 14, "aria-hidden": true }, line, shape(series, 15, 7));
    byId("series").append(make("li", {}, sample, make("bdi", {}, series.name)));
  }
}

export function drawChart(holder, k) {
  const name = holder.dataset.curve, isBalance = name === "b_nx";
  const shown = DATA.series.filter((series) => !isBalance || series.kind === "own");
  const all = shown.flatMap((series) => series[name].values);
  const reach = Math.max(Math.ceil(10 * Math.max(...all.map(Math.abs))) / 10, 0.1);
  const [low, high] = isBalance ? [-reach, reach] : [Math.min(0, ...all), 1];
  const width = holder.clientWidth, height = Math.min(300, 0.75 * width), last = Math.max(shown[0][name].k.at(-1), 2);
  const x = (size) => 42 + ((width - 62) * Math.log(size)) / Math.log(last);
  const y = (value) => 10 + ((height - 50) * (high - value)) / (high - low);
  const svg = make("svg", { width, height, role: "img", "aria-label": holder.previousElementSibling.textContent });

  for (const value of isBalance ? [-1, -0.5, 0, 0.5, 1].map((part) => part * reach) : [0, 0.25, 0.5, 0.75, 1]) {
    const text = name === "recall" ? `${100 * value}%` : `${+value.toFixed(2)}`;
    svg.append(
      make("path", { d: `M${x(1)} ${y(value)}H${x(last)}`, stroke: value ? "#e6e9ed" : "#56616d" }),
      make("text", { x: 36, y: y(value) + 4, "text-anchor": "end" }, text),
    );
  }
  for (let power = 1; power <= last; power *= 10) {
    for (const size of (last <= 200 ? [1, 2, 5] : [1]).map((first) => first * power).filter((size) => size <= last)) {
      const text = size.toLocaleString("en", { notation: size < 1e4 ? "standard" : "compact" });
      svg.append(
        make("path", { d: `M${x(size)} ${y(low)}V${y(high)}`, stroke: "#e6e9ed" }),
        make("text", { x: x(size), y: height - 23, "text-anchor": "middle" }, text),
      );
    }
  }
  const title = name === "recall" ? "length of the shortlist" : "neighbourhood size K";
  svg.append(make("text", { x: width / 2 + 10, y: height - 5, "text-anchor": "middle" }, title));
  if (name !== "recall") {
    svg.append(make("path", { d: `M${x(k)} ${y(low)}V${y(high)}`, stroke: "#1c2229", class: "at-k" }));
  }

  for (const series of [...shown].reverse()) {
    const curve = series[name], places = (values) => values.map((value, i) => `${x(curve.k[i])} ${y(value)}`);
    if (curve.low) {
      const d = `M${[...places(curve.low), ...places(curve.high).reverse()].join("L")}z`;
      svg.append(make("path", { d, fill: series.colour, opacity: 0.15 }));
    }
    svg.append(make("path", { d: `M${places(curve.values).join("L")}`, ...stroke(series) }));
    let next = x(1) + ((shown.indexOf(series) * 11) % 90);
    curve.k.forEach((size, i) => {
      if (x(size) < next && curve.k.length > 1) return;
      svg.append(shape(series, x(size), y(curve.values[i])));
      next = x(size) + 90;
    });
  }
  holder.replaceChildren(svg);
}
