// What is drawn over a map's points: its structure, the chosen point's neighbours, and the axes' titles.

import { INK, MUTED, make, widthOf } from "corank/common.js";

const MARKS = {
  torn: { d: "M0-6L5.5 4.5h-11z", fill: "#d55e00", stroke: "white", text: "true neighbour, torn away" },
  false: { d: "M-4-4l8 8M4-4l-8 8", stroke: "#111111", "stroke-width": 2.2, text: "false neighbour" },
  kept: { d: "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0", fill: "#0072b2", stroke: "white", text: "true neighbour, kept" },
  chosen: { d: "M-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0", fill: "none", stroke: "#111111", "stroke-width": 2.2, text: "the chosen point" },
  beyond: { d: "M0-6L5.5 4.5h-11z", fill: "white", stroke: "#d55e00", "stroke-width": 1.8, text: "torn to beyond the edge" },
  misplaced: { d: "M0-4.5L4.5 0 0 4.5-4.5 0z", fill: "white", "fill-opacity": 0.6, stroke: "#cc1177", "stroke-width": 1.6, text: "misplaced point" },
};
const LINES = {
  false: { stroke: "#cc3311", "stroke-width": 3, "stroke-linecap": "round", text: "false gap" },
  unclear: { stroke: MUTED, "stroke-width": 1.8, "stroke-dasharray": "2 3", text: "unclear gap" },
  tear: { stroke: "#cc3311", "stroke-width": 1.8, "stroke-dasharray": "6 3", fill: "none", text: "tear: neighbours in the data" },
};
const HALO = { stroke: "white", "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke", "text-anchor": "middle" };
const MARGIN = 8, RING = 8, MOST_MISPLACED = 2000;

function shape({ text, ...style }, attributes) {
  return make("path", { ...style, ...attributes });
}

// Returns the drawing for a frame of this side, and the legend's entries for what it holds.
export function overlay(view, side, points, structure, marked, { hidesMisplaced }) {
  const group = make("g"), entries = new Map();
  const place = (point) => view.place(point, side), isInside = (at) => at.every((value) => value >= 0 && value <= side);

  function mark(kind, point, at = place(point)) {
    group.append(shape(MARKS[kind], { class: kind, transform: `translate(${at.join(" ")})`, "data-row": points.numbers[point] }));
    if (!entries.has(kind)) entries.set(kind, { text: MARKS[kind].text, sample: shape(MARKS[kind]), size: 18 });
  }

  if (marked) {
    const from = place(marked.chosen[0]), rays = marked.torn.map((point) => `M${from}L${place(point)}`).join("");
    group.append(make("path", { d: rays, stroke: MARKS.torn.fill, opacity: 0.55 }));
    for (const [kind, own] of Object.entries(marked)) for (const point of own) mark(kind, point);
    for (const point of isInside(from) ? marked.torn : []) {
      if (!isInside(place(point))) mark("beyond", point, atEdge(from, place(point), side));
    }
  } else if (structure) {
    for (const point of hidesMisplaced ? [] : structure.misplaced.slice(0, MOST_MISPLACED)) if (isInside(place(point))) mark("misplaced", point);
    for (const { kind, ends } of structure.lines) {
      const d = kind === "tear" ? arc(...ends.map(place)) : `M${ends.map(place).join("L")}`;
      const text = kind === "false" && structure.isAssumed ? "extra gap" : LINES[kind].text;
      group.append(shape(LINES[kind], { d, class: `bridge-${kind}` }));
      entries.set(kind, { text, sample: shape(LINES[kind], { d: "M-7 0h14" }), size: 18 });
    }
    group.append(...islandNames(structure.names, place, side)); // last, so that no mark covers a name
  }
  const title = { ...HALO, fill: MUTED, "font-size": 11 };
  group.append(
    make("text", { x: side / 2, y: side - 4, ...title }, view.titles[0]),
    make("text", { transform: `translate(11 ${side / 2}) rotate(-90)`, ...title }, view.titles[1]),
  );
  return { group, entries: [...entries.values()] };
}

// A bent line with a ring at each end. A straight one would cover an island that is drawn as a line.
function arc([x1, y1], [x2, y2]) {
  const ring = (x, y) => `M${x - RING} ${y}a${RING} ${RING} 0 1 0 ${2 * RING} 0a${RING} ${RING} 0 1 0 ${-2 * RING} 0`;
  return `M${x1} ${y1}Q${(x1 + x2) / 2 - (y2 - y1) / 4} ${(y1 + y2) / 2 + (x2 - x1) / 4} ${x2} ${y2}${ring(x1, y1)}${ring(x2, y2)}`;
}

// Where the line from one place to another leaves the frame.
function atEdge(from, to, side) {
  const shares = from.map((start, axis) => (Math.max(MARGIN, Math.min(to[axis], side - MARGIN)) - start) / (to[axis] - start));
  const share = Math.max(Math.min(...shares.filter(Number.isFinite)), 0);
  return from.map((start, axis) => start + share * (to[axis] - start));
}

// The largest islands come first, and each is named unless that would cover another's name.
function islandNames(names, place, side) {
  const taken = [];
  return names.flatMap(({ point, text }) => {
    const [across, down] = place(point), half = widthOf(text, 11.5) / 2;
    const x = Math.max(half + 16, Math.min(across, side - half - 2));
    const y = [-12, 20, -26].map((shift) => Math.max(down + shift, 12)).find((level) => taken.every((box) => Math.abs(box.x - x) > box.half + half + 3 || Math.abs(box.y - level) > 13));
    if (y === undefined || Math.min(across, down) < 0 || Math.max(across, down) > side) return [];
    taken.push({ x, y, half });
    const backing = make("rect", { x: x - half - 2, y: y - 10.5, width: 2 * half + 4, height: 13.5, rx: 3, fill: "white", opacity: 0.8 });
    const leader = make("path", { d: `M${across} ${down}V${y + (y < down ? 3 : -10)}`, stroke: INK, "stroke-width": 0.8 });
    return [leader, backing, make("text", { x, y, "text-anchor": "middle", fill: INK, "font-size": 11.5, class: "island" }, text)];
  });
}
