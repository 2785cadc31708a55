// All that the reader chose. It is kept in the address, so that a link, Back and Reload show the same.

import { DATA } from "corank/common.js";

const SIZES = Object.keys(DATA.cells).map(Number);
const START = { k: DATA.runSizes[0], point: null, colour: "kept", group: null, finding: null };
const listeners = [];
export const state = { ...START };

export const nearestOf = (sizes, k) => sizes.reduce((best, size) => (Math.abs(size - k) < Math.abs(best - k) ? size : best));
export const knownK = (k) => (Number.isFinite(k) ? nearestOf(SIZES, k) : START.k);

// The K that words and recall are about: they exist only for those of the run.
export const runK = () => nearestOf(DATA.runSizes, state.k);

export function follow(listener) {
  listeners.push(listener);
  listener();
}

export function change(changes) {
  Object.assign(state, changes);
  const chosen = Object.entries(state).filter(([key, value]) => value !== START[key]);
  try {
    history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
  } catch {} // a sandboxed frame has no history, and the page works without
  for (const listener of listeners) listener();
}

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const whole = (key) => (/^\d+$/.test(given.get(key)) ? +given.get(key) : null);
  const [colour, finding] = ["colour", "finding"].map((key) => given.get(key) ?? START[key]);
  Object.assign(state, { k: knownK(whole("k") ?? START.k), point: whole("point"), group: whole("group"), colour, finding });
  for (const listener of listeners) listener();
}

read();
addEventListener("hashchange", read);
addEventListener("pageshow", (event) => event.persisted && read());
