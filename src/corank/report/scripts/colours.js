// How a map is coloured: for each point a place in the palette, or GREY; and what the colours mean.

import { DATA, make, number } from "corank/common.js";

export const GREY = 0xffff, GREY_COLOUR = "#b4bcc5";
const MOST_ENTRIES = 12;
const dot = (colour) => make("path", { d: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", fill: colour });
const entry = (text, colour) => ({ text, sample: dot(colour), size: 12 });
export const colourOfClass = (code) => DATA.palette[(code - 1) % DATA.palette.length];

export function byScore(points, values, text) {
  const shades = new Uint16Array(values.length);
  for (let i = 0; i < values.length; i++) shades[i] = Number.isNaN(values[i]) ? GREY : Math.round(254 * Math.max(values[i], 0));
  const steps = DATA.shades.filter((_, i) => i % 14 === 0);
  const ramp = make("g", {}, ...steps.map((fill, i) => make("rect", { x: 3 * i - 29, y: -5, width: 3.4, height: 10, fill })));
  const entries = [{ text, sample: ramp, size: 60 }];
  if (points.order.some((point) => shades[point] === GREY)) entries.push(entry("no score", GREY_COLOUR));
  return { shades, palette: DATA.shades, entries, isSample: true };
}

// `codes` has each point's group. Only the chosen `groups` get a colour.
export function byGroup(codes, groups, nameOf, colourOf = (_, place) => DATA.palette[place % DATA.palette.length]) {
  const placeOf = new Map(groups.map((group, place) => [group, place])), palette = groups.map(colourOf);
  const shades = Uint16Array.from(codes, (code) => placeOf.get(code) ?? GREY);
  const entries = groups.slice(0, MOST_ENTRIES).map((group, place) => entry(nameOf(group), palette[place]));
  if (groups.length > MOST_ENTRIES) entries.push(entry(`and ${number(groups.length - MOST_ENTRIES)} more`, "none"));
  if (shades.includes(GREY)) entries.push(entry(groups.length ? "the others" : "none on this map", GREY_COLOUR));
  return { shades, palette, entries };
}

export function byFinding(points, structure, subject) {
  if (subject === "misplaced") {
    const codes = new Uint8Array(points.count);
    for (const point of structure.misplaced) codes[point] = 1;
    return byGroup(codes, [1], () => "misplaced", () => "#aa3377");
  }
  const { by, groups } = structure.subjects[subject];
  if (by === "classes") return byGroup(points.classes, groups, (code) => DATA.classNames[code - 1]);
  return byGroup(structure[by], groups, (group) => structure[by === "islands" ? "islandNames" : "populationNames"][group]);
}

export function byChoice(points, map, { colour, group, k }) {
  if (colour === "area") return byScore(points, map.area, `score over ${DATA.reach}: chance to perfect`);
  if (colour === "bad") return byGroup(map.bad ?? new Uint8Array(points.count), map.bad ? [1] : [], () => "in the worst tenth under every seed", () => "#d55e00");
  if (colour === "population") {
    const { populations = new Uint8Array(points.count), populationNames = [] } = map.structure ?? {};
    return byGroup(populations, [...populationNames.keys()], (population) => populationNames[population]);
  }
  if (colour === "label") {
    const codes = group === null ? DATA.classNames.slice(0, GREY - 1).map((_, place) => place + 1) : [group];
    return byGroup(points.classes, codes, (code) => DATA.classNames[code - 1], colourOfClass);
  }
  const size = points.scoredK(k);
  return byScore(points, points.kept(map, size), `none to all of the ${number(size)} nearest kept`);
}
