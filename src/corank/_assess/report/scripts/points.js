// What the report knows of the points. They are numbered by their place in its own arrays.

import { DATA } from "corank/common.js";

export class Points {
  constructor(packed) {
    Object.assign(this, packed);
    // A fixed shuffle, so that no class is drawn on top of the others.
    this.random = Float64Array.from(this.numbers, (row) => Math.abs(Math.sin(row + 1) * 43758.5453) % 1);
    this.order = Uint32Array.from(this.numbers.keys()).filter((point) => this.even[point]).sort((a, b) => this.random[a] - this.random[b]);
    this.listOf = new Int32Array(this.count).fill(-1);
    for (const [list, point] of this.rows.entries()) this.listOf[point] = list;
  }

  nameOf(point) {
    return this.names ? this.names[point] : `row ${this.numbers[point]}`;
  }

  labelOf(point) {
    return DATA.classNames[this.classes?.[point] - 1] ?? "";
  }

  batchOf(point) {
    return this.batchNames[this.batches[point] - 1] ?? "";
  }

  isScored(point) {
    return Number.isFinite(this.maps[0].scores[DATA.runSizes[0]].q_nx[point]);
  }

  ofRow(row) {
    const point = this.numbers.indexOf(row);
    return point < 0 ? null : point;
  }

  // Those of the very name or, without any, of that name but for case; and those that hold the text.
  search(text) {
    const wanted = text.trim().toLowerCase(), [same, alike, partial] = [[], [], []];
    if (!this.names) {
      const point = /^(row\s*)?\d+$/.test(wanted) ? this.ofRow(+wanted.replace("row", "")) : null;
      return { exact: point === null ? [] : [point], partial };
    }
    this.folded ??= this.names.map((name) => name.toLowerCase());
    this.folded.forEach((name, point) => {
      if (name.includes(wanted)) (this.names[point] === text.trim() ? same : name === wanted ? alike : partial).push(point);
    });
    return { exact: same.length ? same : alike, partial };
  }

  // As far as the report keeps it, and empty for a point that has none.
  list(lists, point) {
    const start = this.listOf[point] * this.length;
    return start < 0 ? [] : [...lists.subarray(start, start + this.length)];
  }

  // The neighbours in the data. A map that was made from other data than the first has its own.
  truthOf(map) {
    return map.truth ?? this.neighbours;
  }

  marks(map, point, k) {
    const [truth, seen] = [this.truthOf(map), map.neighbours].map((lists) => this.list(lists, point).slice(0, k));
    return {
      torn: truth.filter((other) => !seen.includes(other)),
      false: seen.filter((other) => !truth.includes(other)),
      kept: truth.filter((other) => seen.includes(other)),
      chosen: [point],
    };
  }

  // The K nearest to the reader's at which points have a share of kept neighbours.
  scoredK(k) {
    return k in this.maps[0].scores ? k : Math.min(k, this.length);
  }

  kept(map, k) {
    if (k in map.scores) return map.scores[k].q_nx;
    const shares = new Float64Array(this.count).fill(NaN), seenBy = new Int32Array(this.count).fill(-1), truth = this.truthOf(map);
    this.rows.forEach((point, list) => {
      let kept = 0;
      for (let i = list * this.length; i < list * this.length + k; i++) seenBy[truth[i]] = list;
      for (let i = list * this.length; i < list * this.length + k; i++) kept += seenBy[map.neighbours[i]] === list;
      shares[point] = kept / k;
    });
    return shares;
  }
}
