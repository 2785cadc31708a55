// One map. Points are written straight into pixels, which stays smooth at 100,000; marks are SVG.

import { make } from "corank/common.js";

export const MARKS = {
  torn: { d: "M0-6L5.5 4.5h-11z", fill: "#d55e00", stroke: "white", text: "true neighbour, torn away" },
  false: { d: "M-4-4l8 8M4-4l-8 8", stroke: "#111111", "stroke-width": 2.2, text: "false neighbour" },
  kept: { d: "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0", fill: "#0072b2", stroke: "white", text: "true neighbour, kept" },
  chosen: { d: "M-8 0a8 8 0 1 0 16 0a8 8 0 1 0-16 0", fill: "none", stroke: "#111111", "stroke-width": 2.2, text: "the chosen point" },
};

export function mark(kind, x, y, attributes = {}) {
  const { text, ...style } = MARKS[kind];
  return make("path", { ...style, ...attributes, class: kind, transform: `translate(${x} ${y})` });
}

function pixel(colour, strength = 1) {
  const [r, g, b] = [1, 3, 5].map((at) => 255 - strength * (255 - parseInt(colour.slice(at, at + 2), 16)));
  return (255 << 24) | (b << 16) | (g << 8) | r;
}

export class PointMap {
  constructor(figure, data, points, choose) {
    Object.assign(this, { figure, data, points, choose, marked: null, pending: false });
    this.frame = figure.querySelector(".frame");
    this.canvas = figure.querySelector("canvas");
    this.overlay = figure.querySelector("svg");
    if (data.axes.length === 1) data.axes.push(points.random.map((value) => value * 2 ** 22));
    this.showAxes(0, 1);
    this.listen();
  }

  showAxes(first, second) {
    [this.xs, this.ys] = [this.data.axes[first], this.data.axes[second]];
    this.fit(this.xs.keys());
    this.whole = this.span;
  }

  fit(points, margin = 1.08) {
    let [left, right, bottom, top] = [Infinity, -Infinity, Infinity, -Infinity];
    for (const point of points) {
      [left, right] = [Math.min(left, this.xs[point]), Math.max(right, this.xs[point])];
      [bottom, top] = [Math.min(bottom, this.ys[point]), Math.max(top, this.ys[point])];
    }
    [this.x, this.y] = [(left + right) / 2, (bottom + top) / 2];
    this.span = margin * Math.max(right - left, top - bottom, 20);
    this.redraw();
  }

  // About a place in the frame, as shares of its side from the centre.
  zoom(factor, across = 0, down = 0) {
    const span = Math.min(Math.max(this.span / factor, 20), this.whole);
    if (span === this.whole) return this.fit(this.xs.keys());
    this.x += across * (this.span - span);
    this.y -= down * (this.span - span);
    this.span = span;
    this.redraw();
  }

  place(point) {
    const side = this.frame.clientWidth;
    return [side * (0.5 + (this.xs[point] - this.x) / this.span), side * (0.5 - (this.ys[point] - this.y) / this.span)];
  }

  // Among the points that have lists. A direction admits only those that lie that way.
  nearest(x, y, [across, up] = [0, 0]) {
    let [best, least] = [null, Infinity];
    for (const point of this.points.rows) {
      const dx = this.xs[point] - x, dy = this.ys[point] - y, square = dx * dx + dy * dy;
      const ahead = dx * across + dy * up;
      if (square < least && (!(across || up) || (ahead > 0 && 2 * ahead * ahead >= square))) [best, least] = [point, square];
    }
    return best;
  }

  listen() {
    const { frame, figure } = this;
    const within = (event) => {
      const box = this.canvas.getBoundingClientRect();
      return [(event.clientX - box.left) / box.width - 0.5, (event.clientY - box.top) / box.height - 0.5];
    };
    let grip = null;
    frame.onpointerdown = (event) => {
      if (event.button) return;
      grip = { at: within(event), x: this.x, y: this.y, moved: false };
      frame.setPointerCapture(event.pointerId);
    };
    frame.onpointermove = (event) => {
      if (!grip) return;
      const [across, down] = within(event).map((value, axis) => value - grip.at[axis]);
      grip.moved ||= Math.hypot(across, down) * frame.clientWidth > 5;
      if (!grip.moved) return;
      [this.x, this.y] = [grip.x - across * this.span, grip.y + down * this.span];
      this.redraw();
    };
    frame.onpointerup = (event) => {
      const [across, down] = within(event);
      if (grip && !grip.moved) this.choose(this.nearest(this.x + across * this.span, this.y - down * this.span));
      grip = null;
    };
    frame.onpointercancel = () => (grip = null);
    frame.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the page still scrolls
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-50, Math.min(event.deltaY, 50)) / 150), ...within(event));
    }, { passive: false });

    const zooms = {
      in: () => this.zoom(2),
      out: () => this.zoom(0.5),
      all: () => this.fit(this.xs.keys()),
      near: () => this.fit([...this.marked.chosen, ...this.marked.kept, ...this.marked.false], 2.5),
    };
    for (const button of figure.querySelectorAll("[data-zoom]")) button.onclick = zooms[button.dataset.zoom];
    const keys = { "+": zooms.in, "=": zooms.in, "-": zooms.out, 0: zooms.all, Escape: () => this.choose(null) };
    const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
    frame.onkeydown = (event) => {
      const act = arrows[event.key] ? () => this.step(arrows[event.key]) : keys[event.key];
      if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act();
    };
    figure.querySelector("select")?.addEventListener("change", (event) => this.showAxes(...event.target.value.split(",")));
    new ResizeObserver(() => this.redraw()).observe(frame);
  }

  step(direction) {
    const from = this.marked?.chosen[0];
    const next = this.marked ? this.nearest(this.xs[from], this.ys[from], direction) : this.nearest(this.x, this.y);
    if (next !== null) this.choose(next);
  }

  // Each point is drawn in palette[shades[point]]. The last entry is for the background.
  colour(shades, palette) {
    Object.assign(this, { shades, palette });
    this.redraw();
  }

  mark(marked) {
    if (!marked !== !this.marked) this.redraw(); // the points fade under marks
    this.marked = marked;
    this.figure.querySelector("[data-zoom=near]").disabled = !marked;
    const point = marked?.chosen[0];
    if (marked && Math.max(Math.abs(this.xs[point] - this.x), Math.abs(this.ys[point] - this.y)) > this.span / 2) {
      [this.x, this.y] = [this.xs[point], this.ys[point]];
      this.redraw();
    }
    this.drawMarks();
  }

  redraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      this.frame.classList.toggle("zoomed", this.span < this.whole);
      this.drawPoints();
      this.drawMarks();
    });
  }

  drawPoints() {
    const { xs, ys, shades, canvas } = this, ratio = Math.min(devicePixelRatio, 2);
    const side = Math.round(this.frame.clientWidth * ratio);
    if (!side || !shades) return;
    if (this.image?.width !== side) {
      canvas.width = canvas.height = side;
      this.image = new ImageData(side, side);
    }
    const pixels = new Uint32Array(this.image.data.buffer).fill(0xffffffff);
    const colours = Uint32Array.from(this.palette, (colour) => pixel(colour, this.marked ? 0.3 : 1));
    const crowd = Math.sqrt(xs.length) * Math.min(this.span / this.whole, 1) ** 0.7;
    const radius = Math.min(Math.max((0.2 * side) / crowd, 0.5 * ratio), 4.5 * ratio), edge = Math.ceil(radius), disc = [];
    for (let dy = -edge; dy <= edge; dy++) {
      for (let dx = -edge; dx <= edge; dx++) if (Math.hypot(dx, dy) <= radius) disc.push(dy * side + dx);
    }
    const scale = side / this.span, left = side / 2 - this.x * scale, top = side / 2 + this.y * scale;
    for (const behind of [true, false]) {
      for (const point of this.points.order) {
        if ((shades[point] === colours.length - 1) !== behind) continue;
        const x = Math.floor(left + xs[point] * scale), y = Math.floor(top - ys[point] * scale);
        if (x < edge || y < edge || x >= side - edge || y >= side - edge) continue;
        const at = y * side + x, colour = colours[shades[point]];
        for (let i = 0; i < disc.length; i++) pixels[at + disc[i]] = colour;
      }
    }
    canvas.getContext("2d").putImageData(this.image, 0, 0);
  }

  drawMarks() {
    if (!this.marked) return this.overlay.replaceChildren();
    const from = this.place(this.marked.chosen[0]).join(" ");
    const rays = this.marked.torn.map((point) => `M${from}L${this.place(point).join(" ")}`).join("");
    const marks = Object.keys(MARKS).flatMap((kind) =>
      this.marked[kind].map((point) => mark(kind, ...this.place(point), { "data-row": this.points.numbers[point] })),
    );
    this.overlay.replaceChildren(make("path", { d: rays, stroke: MARKS.torn.fill, opacity: 0.55 }), ...marks);
  }
}
