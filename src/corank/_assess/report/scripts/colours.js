// How a map is coloured: for each point a place in the palette, or GREY; and what the colours mean.

import { DATA, IN_ORDER, make, number } from "corank/common.js";

export const GREY = 0xffff, GREY_COLOUR = "#b4bcc5";
const dot = (colour) => make("path", { d: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", fill: colour });
const entry = (text, colour) => ({ text, sample: dot(colour), size: 12 });
export const colourOfClass = (code) => DATA.palette[(code - 1) % DATA.palette.length];

export function atMost(entries, most) {
  return entries.length <= most + 1 ? entries : [...entries.slice(0, most), entry(`and ${number(entries.length - most)} more`, "none")];
}

const allGrey = (points, why) => ({ shades: new Uint16Array(points.count).fill(GREY), palette: [], entries: [entry(why, GREY_COLOUR)] });

function byScore(points, values, text, lacking) {
  const shades = new Uint16Array(values.length);
  for (let i = 0; i < values.length; i++) shades[i] = Number.isNaN(values[i]) ? GREY : Math.round(254 * Math.max(values[i], 0));
  const steps = DATA.shades.filter((_, i) => i % 14 === 0);
  const ramp = make("g", {}, ...steps.map((fill, i) => make("rect", { x: 3 * i - 29, y: -5, width: 3.4, height: 10, fill })));
  const entries = [{ text, sample: ramp, size: 60 }];
  if (points.order.some((point) => shades[point] === GREY)) entries.push(entry(lacking, GREY_COLOUR));
  return { shades, palette: DATA.shades, entries, isSample: true };
}

// `codes` has each point's group. Only the chosen `groups` get a colour.
function byGroup(codes, groups, nameOf, { colourOf = (_, place) => DATA.palette[place % DATA.palette.length], rest = "the others" } = {}) {
  const placeOf = new Map(groups.map((group, place) => [group, place])), palette = groups.map(colourOf);
  const shades = Uint16Array.from(codes, (code) => placeOf.get(code) ?? GREY);
  const entries = groups.map((group, place) => entry(nameOf(group), palette[place]));
  if (shades.includes(GREY)) entries.push(entry(rest, GREY_COLOUR));
  return { shades, palette, entries, groupOf: (point) => nameOf(codes[point]) };
}

// In a large run only some points are tested, and nothing is claimed of the rest.
const restOf = ({ tested }) => (tested.includes(0) ? "the others, and points that were not tested" : "the others");

// While a group is shown, the marks of misplaced points would cover it.
const alone = (colouring) => ({ ...colouring, hidesMisplaced: true });

export function byFinding(points, structure, subject) {
  if (subject === "misplaced") {
    const codes = new Uint8Array(points.count);
    for (const point of structure.misplaced) codes[point] = 1;
    return byGroup(codes, [1], () => "misplaced", { colourOf: () => "#aa3377", rest: restOf(structure) });
  }
  if (subject in structure.subjects) return alone(byGroup(structure.islands, structure.subjects[subject], (island) => structure.islandNames[island]));
  const { codes, names } = structure.groups[subject];
  return alone(byGroup(codes, names.map((_, place) => place + 1), (code) => names[code - 1], { rest: restOf(structure) }));
}

export function byChoice(points, map, { colour, group, k }) {
  if (colour === "area") return byScore(points, map.area, `score over ${DATA.reach}: chance to perfect`, "not in the sample");
  if (colour === "bad" && !map.bad) return allGrey(points, "not known: this map has one run");
  if (colour === "population" && !map.structure) return allGrey(points, "not tested on this map");
  if (colour === "bad") return byGroup(map.bad, [1], () => "in the worst tenth under every seed", { colourOf: () => "#d55e00" });
  if (colour === "population") {
    const { populations, populationNames, tested } = map.structure;
    const known = Int32Array.from(populations, (population, point) => (tested[point] ? population : -1));
    return byGroup(known, [...populationNames.keys()], (population) => populationNames[population], { rest: "not tested" });
  }
  if (colour === "label") {
    const codes = group === null ? DATA.classNames.slice(0, GREY - 1).map((_, place) => place + 1) : [group];
    const nameOf = (code) => DATA.classNames[code - 1];
    codes.sort((a, b) => IN_ORDER.compare(nameOf(a), nameOf(b)));
    if (group !== null) return alone(byGroup(points.classes, codes, nameOf, { colourOf: colourOfClass }));
    return byGroup(points.classes, codes, nameOf, { colourOf: colourOfClass, rest: "no label" });
  }
  if (colour === "batch") {
    const codes = points.batchNames.slice(0, GREY - 1).map((_, place) => place + 1), nameOf = (code) => points.batchNames[code - 1];
    codes.sort((a, b) => IN_ORDER.compare(nameOf(a), nameOf(b)));
    return byGroup(points.batches, codes, nameOf, { rest: "no batch" });
  }
  const size = points.scoredK(k);
  return byScore(points, points.kept(map, size), `none to all of the ${number(size)} nearest kept`, `no score at K = ${number(size)}`);
}
