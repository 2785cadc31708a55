// One map within its card: the picture, its legend and its buttons.

import { atMost, GREY, GREY_COLOUR } from "corank/colours.js";
import { all, DATA, FONT, legend, MUTED, make, number, shortened } from "corank/common.js";
import { overlay } from "corank/marks.js";
import { paint, radii } from "corank/paint.js";
import { offerPicture } from "corank/saving.js";
import { View } from "corank/view.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const PRINTED_SIDE = { one: 490, several: 315 }; // as page.css prints a map, so that names keep their size
const SAVED_SIDE = 560, MOST_SHAPES = 20_000; // more points are saved as pixels

export class PointMap {
  constructor(card, data, points, choose) {
    Object.assign(this, { card, data, points, choose, marked: null, isPending: false, frame: card.querySelector(".frame") });
    this.view = new View(data, points, () => this.redraw());
    this.choosable = [...points.rows, ...(data.structure?.misplaced ?? [])];
    this.view.listen(this.frame, (x, y) => choose(this.view.nearest(this.choosable, x, y), this));
    this.listen();
    offerPicture(card, data.name, () => this.picture());
    addEventListener("beforeprint", () => this.drawMarks(card.closest(".several") ? PRINTED_SIDE.several : PRINTED_SIDE.one));
    addEventListener("afterprint", () => this.drawMarks());
    new ResizeObserver(() => this.redraw()).observe(this.frame);
  }

  listen() {
    const { view, card } = this;
    const zoom = (factor) => {
      const point = this.marked?.chosen[0];
      if (this.marked) view.moveTo(view.xs[point], view.ys[point]);
      view.zoom(factor);
    };
    const zooms = { in: () => zoom(2), out: () => zoom(0.5), all: () => view.showAll(), near: () => view.fit(Object.values(this.marked).flat(), 1.25) };
    for (const button of all("[data-zoom]", card)) button.onclick = zooms[button.dataset.zoom];
    const keys = { "+": zooms.in, "=": zooms.in, "-": zooms.out, 0: zooms.all, Escape: () => this.choose(null) };
    this.frame.onkeydown = (event) => {
      const act = ARROWS[event.key] ? () => this.step(ARROWS[event.key]) : keys[event.key];
      if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act();
    };
    card.querySelector("select")?.addEventListener("change", (event) => view.showAxes(...event.target.value.split(",")));
  }

  step(direction) {
    const { view } = this, from = this.marked?.chosen[0];
    const next = view.nearest(this.choosable, ...(this.marked ? [view.xs[from], view.ys[from], direction] : [view.x, view.y]));
    if (next !== null) this.choose(next, this);
  }

  colour(colouring) {
    this.colouring = colouring;
    this.redraw();
  }

  mark(marked) {
    const { view } = this, point = marked?.chosen[0], isNew = point !== this.marked?.chosen[0];
    if (!marked !== !this.marked) this.redraw(); // the points fade under marks
    this.marked = marked;
    this.card.querySelector("[data-zoom=near]").disabled = !marked;
    if (marked && isNew && view.place(point, 100).some((at) => at < 0 || at > 100)) view.moveTo(view.xs[point], view.ys[point]);
    this.drawMarks();
  }

  // Many points take a moment, so the word that they are being drawn is shown first.
  redraw() {
    if (this.isPending) return;
    this.isPending = true;
    const load = this.points.drawn * this.points.maps.length, isSlow = load > 50_000;
    const draw = () => {
      this.isPending = false;
      this.frame.classList.toggle("zoomed", this.view.span < this.view.whole);
      const side = Math.round(Math.max(this.frame.clientWidth, 1) * (load > 300_000 ? Math.min(devicePixelRatio, 2) : 2));
      paint(this.frame.querySelector("canvas"), side, this.view, this.points.order, this.colouring, this.marked);
      this.drawMarks();
      this.frame.setAttribute("aria-busy", false);
    };
    this.frame.setAttribute("aria-busy", true);
    requestAnimationFrame(isSlow ? () => setTimeout(draw) : draw);
  }

  // The marks have a coordinate system of their own, so they stay on their points on paper too.
  drawMarks(side = this.frame.clientWidth) {
    const svg = this.frame.querySelector("svg");
    const { group, entries } = overlay(this.view, side, this.points, this.data.structure, this.marked, this.colouring);
    for (const [name, value] of Object.entries({ viewBox: `0 0 ${side} ${side}`, ...FONT })) svg.setAttribute(name, value);
    svg.replaceChildren(group);
    const item = ({ text, sample, size }) => make("li", {}, make("svg", { width: size, height: 18, viewBox: `${-size / 2} -9 ${size} 18` }, sample.cloneNode(true)), make("bdi", {}, text));
    this.card.querySelector(".legend").replaceChildren(...[...atMost(this.colouring.entries, 12), ...entries].map(item));
  }

  picture() {
    const side = SAVED_SIDE, { points } = this, marks = overlay(this.view, side, points, this.data.structure, this.marked, this.colouring);
    const entries = [...atMost(this.colouring.entries, 200), ...marks.entries].map((entry) => ({ ...entry, sample: entry.sample.cloneNode(true) }));
    const { group, bottom } = legend(entries, side + 30, side + 2);
    const part = points.drawn < DATA.points ? ` (${number(points.drawn)} of ${number(DATA.points)} points)` : "";
    const chosen = this.marked ? `: ${points.nameOf(this.marked.chosen[0])}` : "";
    return make("svg", { viewBox: `0 0 ${side + 2} ${bottom}`, ...FONT },
      make("text", { x: 2, y: 17, "font-weight": "bold", "font-size": 14 }, shortened(this.data.name + chosen, 46) + part),
      make("svg", { x: 1, y: 26, width: side, height: side }, this.dots(side), marks.group),
      make("rect", { x: 1, y: 26, width: side, height: side, fill: "none", stroke: MUTED }),
      group,
    );
  }

  dots(side) {
    const { view, colouring, points: { order } } = this;
    if (order.length > MOST_SHAPES) {
      const canvas = make("canvas");
      paint(canvas, 3 * side, view, order, colouring, this.marked);
      return make("image", { href: canvas.toDataURL(), width: side, height: side });
    }
    const size = radii(order, colouring, side, view.whole / view.span), group = make("g", { opacity: this.marked ? 0.3 : 1, "stroke-linecap": "round" });
    for (const isGrey of [true, false]) {
      const layer = make("g", { "stroke-width": 2 * (isGrey ? size.grey : size.coloured) });
      for (const point of order.filter((point) => (colouring.shades[point] === GREY) === isGrey)) {
        layer.append(make("path", { d: `M${view.place(point, side)}h.01`, stroke: isGrey ? GREY_COLOUR : colouring.palette[colouring.shades[point]] }));
      }
      group.append(layer);
    }
    return group;
  }
}
