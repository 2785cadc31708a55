// All maps together: their colours, and the chosen point with its neighbours.

import { byId, DATA, make, number } from "corank/common.js";
import { MARKS, mark, PointMap } from "corank/map.js";

const UNKNOWN = 255, BACKGROUND = "#d5d9de", SUGGESTIONS = 12, LISTED_CLASSES = 60;
// Okabe and Ito's colours, then Tol's. Smaller classes are grey until they are picked.
const CLASS_COLOURS = [
  "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255", "#44aa99",
  "#000000", "#ddcc77",
];

export class Explorer {
  constructor(points) {
    Object.assign(this, { points, chosen: null, onlyClass: null, worstShown: 0 });
    // A fixed shuffle, so that no class is drawn on top of the others.
    points.random = Float64Array.from(points.numbers, (row) => Math.abs(Math.sin(row + 1) * 43758.5453) % 1);
    points.order = Uint32Array.from(points.numbers.keys()).sort((a, b) => points.random[a] - points.random[b]);
    this.listOf = new Int32Array(points.count).fill(-1);
    for (const [list, point] of points.rows.entries()) this.listOf[point] = list;
    const choose = (point) => this.choose(point);
    this.maps = [...document.querySelectorAll(".map")].map((figure, i) => new PointMap(figure, points.maps[i], points, choose));

    byId("colour").onchange = () => this.colour();
    byId("clear").onclick = () => choose(null);
    byId("worst").onclick = () => choose(this.nextWorst());
    byId("query").oninput = (event) => {
      const found = this.matches(event.target.value).slice(0, SUGGESTIONS);
      byId("suggestions").replaceChildren(...found.map((point) => make("option", { value: this.nameOf(point) })));
    };
    byId("search").onsubmit = (event) => {
      event.preventDefault();
      const text = byId("query").value, [point] = this.matches(text);
      choose(point ?? null);
      if (point === undefined && text.trim()) byId("chosen").textContent = `No point on these maps is named “${text}”.`;
    };
    for (const kind of Object.keys(MARKS).reverse()) {
      const sample = make("svg", { width: 20, height: 20, "aria-hidden": true }, mark(kind, 10, 10));
      byId("marks").append(make("li", {}, sample, MARKS[kind].text));
    }
  }

  nameOf(point) {
    return this.points.names ? this.points.names[point] : `row ${this.points.numbers[point]}`;
  }

  // The very name first, then those that equal it but for case, then those that hold it.
  matches(text) {
    const wanted = text.trim().toLowerCase(), found = [[], [], []];
    if (!wanted) return [];
    if (!this.points.names) {
      const point = /^(row\s*)?\d+$/.test(wanted) ? this.points.numbers.indexOf(+wanted.replace("row", "")) : -1;
      return point < 0 ? [] : [point];
    }
    this.folded ??= this.points.names.map((name) => name.toLowerCase());
    this.folded.forEach((name, point) => {
      if (name.includes(wanted)) found[this.points.names[point] === text ? 0 : name === wanted ? 1 : 2].push(point);
    });
    return found.flat();
  }

  nextWorst() {
    const badness = (point) => Math.min(...this.points.maps.map((map) => map.area[point]));
    this.worst ??= Array.from(this.points.rows, (point) => [badness(point), point]).sort((a, b) => a[0] - b[0]);
    return this.worst[this.worstShown++ % this.worst.length][1];
  }

  setK(k) {
    const { length, maps } = this.points;
    this.k = Math.min(k, length);
    this.colourK = k in maps[0].kept ? k : this.k;
    byId("reach").hidden = k <= length;
    byId("reach").textContent = `The report keeps ${length} neighbours of a point, so the ` +
      `${this.colourK === k ? "marks" : "maps"} stay at K = ${length}.`;
    this.colour();
    this.choose(this.chosen);
  }

  neighbours(lists, point) {
    const start = this.listOf[point] * this.points.length;
    return [...lists.subarray(start, start + this.k)];
  }

  keptShades(map) {
    if (this.colourK in map.kept) return map.kept[this.colourK];
    const { count, rows, length, neighbours } = this.points;
    const shades = new Uint8Array(count).fill(UNKNOWN), seenBy = new Int32Array(count).fill(-1);
    rows.forEach((point, list) => {
      let kept = 0;
      for (let i = list * length; i < list * length + this.k; i++) seenBy[neighbours[i]] = list;
      for (let i = list * length; i < list * length + this.k; i++) kept += seenBy[map.neighbours[i]] === list;
      shades[point] = Math.round((254 * kept) / this.k);
    });
    return shades;
  }

  colour() {
    const by = byId("colour").value;
    if (by === "label") return this.colourByLabel();
    if (by === "bad") return this.colourBadPoints();
    for (const map of this.maps) {
      map.colour(by === "kept" ? this.keptShades(map.data) : map.data.area, [...DATA.shades, BACKGROUND]);
    }
    const ramp = make("span", { class: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${DATA.shades.filter((_, i) => i % 23 === 0)})`;
    const [low, high] = by === "kept" ? ["none", `all of the ${number(this.colourK)} nearest kept`] : ["chance", "perfect"];
    const partial = by === "kept" && !(this.colourK in this.points.maps[0].kept) && this.points.listed < this.points.coloured;
    byId("colours").replaceChildren(make("span", {}, low, ramp, high), partial ? "At this K only a subset is coloured." : "");
  }

  colourBadPoints() {
    for (const map of this.maps) {
      const shades = Uint8Array.from(this.points.numbers, (_, point) => (map.data.bad?.[point] === UNKNOWN - 1 ? 0 : 1));
      map.colour(shades, [MARKS.torn.fill, BACKGROUND]);
    }
    byId("colours").textContent = "Orange points are among the worst tenth under every seed. A map with one run has none.";
  }

  colourByLabel() {
    const { classes } = this.points, sizes = new Map();
    for (const code of classes) if (code) sizes.set(code, (sizes.get(code) ?? 0) + 1);
    const largest = [...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a) || a - b);
    const shadeOf = new Map(largest.slice(0, CLASS_COLOURS.length).map((code, place) => [code, place]));
    const grey = CLASS_COLOURS.length, palette = [...CLASS_COLOURS, BACKGROUND];
    const shade = (code) => (this.onlyClass === null ? shadeOf.get(code) ?? grey : code === this.onlyClass ? shadeOf.get(code) ?? 0 : grey);
    const shades = Uint8Array.from(classes, shade);
    for (const map of this.maps) map.colour(shades, palette);

    const buttons = largest.slice(0, LISTED_CLASSES).map((code) => {
      const dot = make("span", { class: "dot" });
      dot.style.background = palette[code === this.onlyClass ? shade(code) : shadeOf.get(code) ?? grey];
      const attributes = { type: "button", "aria-pressed": code === this.onlyClass, "data-class": code };
      const button = make("button", attributes, dot, make("bdi", {}, DATA.classNames[code - 1]));
      button.onclick = () => {
        this.onlyClass = code === this.onlyClass ? null : code;
        this.colourByLabel();
        document.querySelector(`[data-class="${code}"]`).focus();
      };
      return button;
    });
    const rest = largest.length - buttons.length;
    const hint = `${rest ? `And ${number(rest)} smaller classes. ` : ""}Pick a class to see it alone.`;
    byId("colours").replaceChildren(...buttons, make("span", { class: "muted" }, hint));
  }

  choose(point) {
    this.chosen = point;
    const known = point !== null && this.listOf[point] >= 0;
    const label = point !== null && this.points.classes?.[point] ? ` (${DATA.classNames[this.points.classes[point] - 1]})` : "";
    const rest = known ? ` and its ${this.k} nearest` : " is not among the points whose neighbours are kept.";
    byId("chosen").replaceChildren(...(point === null ? [] : [make("bdi", {}, this.nameOf(point) + label), rest]));
    const truth = known ? this.neighbours(this.points.neighbours, point) : [];
    for (const map of this.maps) {
      const seen = known ? this.neighbours(map.data.neighbours, point) : [];
      const marked = {
        chosen: [point],
        kept: truth.filter((other) => seen.includes(other)),
        torn: truth.filter((other) => !seen.includes(other)),
        false: seen.filter((other) => !truth.includes(other)),
      };
      map.mark(point === null ? null : marked);
      this.list(map, known ? marked : null);
    }
  }

  list(map, marked) {
    const holder = map.figure.querySelector(".found");
    holder.hidden = !marked;
    if (!marked) return;
    holder.firstElementChild.textContent = `${marked.kept.length} kept, ${marked.torn.length} torn away, ${marked.false.length} false`;
    const link = (point) => {
      const button = make("button", { type: "button" }, make("bdi", {}, this.nameOf(point)));
      button.onclick = () => {
        this.choose(point);
        map.frame.focus();
      };
      return button;
    };
    const groups = Object.entries({ kept: "Kept:", torn: "Torn away:", false: "False:" }).filter(([kind]) => marked[kind].length);
    holder.lastElementChild.replaceChildren(...groups.map(([kind, title]) => make("p", {}, make("b", {}, title), ...marked[kind].map(link))));
  }
}
