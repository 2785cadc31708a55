// The curves. Each is one picture, with its title, axes and legend, so that it can be saved as it is.

import { DATA, FONT, INK, legend, MUTED, make, number } from "corank/common.js";
import { runK, state } from "corank/state.js";

const SHAPES = [
  "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0", "M-3-3h6v6h-6z", "M0-4.5L4.5 0 0 4.5-4.5 0z", "M0-4.5L4 3.5h-8z",
  "M0 4.5L4-3.5h-8z", "M-4.5 0L3.5-4v8z", "M4.5 0L-3.5-4v8z", "M-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
];
const DASHES = { own: ["none"], pca: ["7 4", "9 3 2 3", "14 4", "4 2", "9 3 2 3 2 3"], shuffled: ["2 3"] };
const GRID = "#e6e9ed", LEFT = 58, TOP = 30;
const SIZE = "neighbourhood size K";
const KINDS = {
  r_nx: { title: () => "Neighbours kept: higher is better", across: SIZE, up: "R_NX: kept, above chance" },
  b_nx: { title: () => "Above 0 it crushes, below it tears", across: SIZE, up: "B_NX: crush less tear" },
  recall: { title: () => `Recall of the true ${number(runK())} nearest`, across: "length of the shortlist", up: "share that it holds" },
};

function stroke(series) {
  const dashes = DASHES[series.kind], place = DATA.series.filter(({ kind }) => kind === series.kind).indexOf(series);
  const width = series.kind === "own" ? 2.2 : 1.4;
  return { fill: "none", stroke: series.colour, "stroke-width": width, "stroke-dasharray": dashes.at(place % dashes.length) };
}

// Shapes tell the lines apart without colour.
function shape(series, x, y) {
  const d = SHAPES.at(DATA.series.indexOf(series) % SHAPES.length);
  return series.kind === "own" ? make("path", { d, fill: series.colour, transform: `translate(${x} ${y})` }) : "";
}

function entries(shown) {
  const areMany = shown.filter(({ kind }) => kind === "shuffled").length > 2;
  const listed = shown.filter(({ kind }) => !areMany || kind !== "shuffled");
  if (areMany) listed.push({ name: "each, shuffled within clusters", kind: "shuffled", colour: MUTED });
  return listed.map((series) => ({
    text: series.name,
    sample: make("g", {}, make("path", { d: "M-13 0h26", ...stroke(series) }), shape(series, 0, 0)),
  }));
}

function axes(name, { x, y, low, high, last }) {
  const group = make("g", { fill: MUTED }), middle = { "text-anchor": "middle" };
  const levels = name === "b_nx" ? [-1, -0.5, 0, 0.5, 1].map((part) => part * high) : [0, 0.25, 0.5, 0.75, 1];
  for (const value of levels) {
    group.append(
      make("path", { d: `M${x(1)} ${y(value)}H${x(last)}`, stroke: value ? GRID : MUTED }),
      make("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, name === "recall" ? `${100 * value}%` : `${+value.toFixed(3)}`),
    );
  }
  for (let power = 1; power <= last; power *= 10) {
    for (const size of (last <= 200 ? [1, 2, 5] : [1]).map((first) => first * power).filter((size) => size <= last)) {
      const text = size.toLocaleString("en", { notation: size < 1e4 ? "standard" : "compact" });
      group.append(make("path", { d: `M${x(size)} ${y(low)}V${y(high)}`, stroke: GRID }), make("text", { x: x(size), y: y(low) + 16, ...middle }, text));
    }
  }
  group.append(
    make("text", { x: (x(1) + x(last)) / 2, y: y(low) + 34, fill: INK, ...middle }, KINDS[name].across),
    make("text", { transform: `translate(13 ${(y(low) + y(high)) / 2}) rotate(-90)`, fill: INK, ...middle }, KINDS[name].up),
  );
  return group;
}

function line(series, curve, { x, y }, stagger) {
  const group = make("g", { class: "series" }), places = (values) => values.map((value, i) => `${x(curve.k[i])} ${y(value)}`);
  if (curve.low) {
    const d = `M${[...places(curve.low), ...places(curve.high).reverse()].join("L")}z`;
    group.append(make("path", { d, fill: series.colour, opacity: 0.15 }));
  }
  group.append(make("path", { d: `M${places(curve.values).join("L")}`, ...stroke(series) }));
  let next = x(1) + stagger;
  curve.k.forEach((size, i) => {
    if (x(size) < next && curve.k.length > 1) return;
    group.append(shape(series, x(size), y(curve.values[i])));
    next = x(size) + 90;
  });
  return group;
}

export function drawChart(holder, width = holder.clientWidth) {
  const name = holder.dataset.curve, shown = DATA.series.filter(({ kind }) => name !== "b_nx" || kind === "own");
  const curves = shown.map((series) => (name === "recall" ? series.recall[runK()] : series[name]));
  const values = curves.flatMap((curve) => curve.values), reach = Math.max(Math.ceil(10 * Math.max(...values.map(Math.abs))) / 10, 0.1);
  const [low, high] = name === "b_nx" ? [-reach, reach] : [Math.min(0, ...values), 1];
  const height = Math.min(260, 0.65 * width), last = Math.max(...curves.map((curve) => curve.k.at(-1)), 2);
  const x = (size) => +(LEFT + ((width - LEFT - 20) * Math.log(size)) / Math.log(last)).toFixed(1);
  const y = (value) => +(TOP + (height * (high - Math.max(low, Math.min(value, high)))) / (high - low)).toFixed(1);
  const scales = { x, y, low, high, last }, title = KINDS[name].title();

  const guide = { stroke: INK, "stroke-width": 0.8 };
  const [d, text] = name === "recall"
    ? [`M${x(1)} ${y(DATA.target)}H${x(last)}`, `the target, ${+(100 * DATA.target).toPrecision(10)}%`]
    : [`M${x(state.k)} ${y(low)}V${y(high)}`, `K = ${number(state.k)}`];
  const key = [...entries(shown), { text, sample: make("path", { d: name === "recall" ? "M-13 0h26" : "M0-7v14", ...guide }) }];
  if (curves.some((curve) => curve.low)) key.push({ text: "95% interval", sample: make("path", { d: "M-13-5h26v10h-26z", fill: MUTED, opacity: 0.2 }) });
  const { group, bottom } = legend(key, y(low) + 40, width);
  const svg = make("svg", { viewBox: `0 0 ${width} ${bottom}`, role: "img", "aria-label": title, ...FONT });
  svg.append(
    make("text", { x: LEFT, y: 16, "font-weight": "bold", "font-size": 13 }, title),
    axes(name, scales),
    make("path", { d, ...guide }),
    ...shown.map((series, i) => line(series, curves[i], scales, (i * 11) % 90)).reverse(),
    group,
  );
  holder.replaceChildren(svg);
  return svg;
}
