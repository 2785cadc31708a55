// Which part of a map is in its frame, and the gestures that move it.

const CLOSEST = 20; // of the 2^24 units that a map spans

export class View {
  constructor(data, points, moved) {
    Object.assign(this, { data, moved });
    if (data.axes.length === 1) {
      data.axes.push(points.random.map((value) => value * 2 ** 22));
      data.titles.push("spread at random");
    }
    this.showAxes(0, 1);
  }

  showAxes(...axes) {
    [this.xs, this.ys] = axes.map((axis) => this.data.axes[axis]);
    this.titles = axes.map((axis) => this.data.titles[axis]);
    this.whole = Infinity;
    this.fit(this.xs.keys());
    this.whole = this.span;
    this.home = [this.x, this.y];
  }

  showAll() {
    this.moveTo(...this.home, this.whole);
  }

  moveTo(x, y, span = this.span) {
    Object.assign(this, { x, y, span });
    this.moved();
  }

  // `least` is the narrowest view, as a share of the whole map.
  fit(points, margin = 1.08, least = 0) {
    let [left, right, bottom, top] = [Infinity, -Infinity, Infinity, -Infinity];
    for (const point of points) {
      [left, right] = [Math.min(left, this.xs[point]), Math.max(right, this.xs[point])];
      [bottom, top] = [Math.min(bottom, this.ys[point]), Math.max(top, this.ys[point])];
    }
    const span = margin * Math.max(right - left, top - bottom, CLOSEST, least && least * this.whole);
    if (span >= this.whole || left > right) return this.showAll();
    this.moveTo((left + right) / 2, (bottom + top) / 2, span);
  }

  // About a place in the frame, as shares of its side from the centre.
  zoom(factor, across = 0, down = 0) {
    const span = Math.max(this.span / factor, CLOSEST);
    if (span >= this.whole) return this.showAll();
    this.moveTo(this.x + across * (this.span - span), this.y - down * (this.span - span), span);
  }

  place(point, side) {
    const shares = [0.5 + (this.xs[point] - this.x) / this.span, 0.5 - (this.ys[point] - this.y) / this.span];
    return shares.map((share) => Math.round(10 * side * share) / 10);
  }

  // A direction admits only the candidates that lie that way.
  nearest(candidates, x, y, [across, up] = [0, 0]) {
    let [best, least] = [null, Infinity];
    for (const point of candidates) {
      const dx = this.xs[point] - x, dy = this.ys[point] - y, square = dx * dx + dy * dy, ahead = dx * across + dy * up;
      if (square < least && (!(across || up) || (ahead > 0 && 2 * ahead * ahead >= square))) [best, least] = [point, square];
    }
    return best;
  }

  // One pointer drags or taps, and two pinch.
  listen(frame, tapped) {
    const pointers = new Map();
    let travelled = 0;
    const within = (event) => {
      const box = frame.querySelector("canvas").getBoundingClientRect();
      return [(event.clientX - box.left) / box.width - 0.5, (event.clientY - box.top) / box.height - 0.5];
    };
    const grip = () => {
      const [first, second = first] = pointers.values();
      return { at: first.map((value, axis) => (value + second[axis]) / 2), apart: Math.hypot(first[0] - second[0], first[1] - second[1]) };
    };
    frame.onpointerdown = (event) => {
      if (event.button) return;
      travelled = pointers.size ? Infinity : 0;
      pointers.set(event.pointerId, within(event));
      if (event.isTrusted) frame.setPointerCapture(event.pointerId);
    };
    frame.onpointermove = (event) => {
      if (!pointers.has(event.pointerId)) return;
      const before = grip();
      pointers.set(event.pointerId, within(event));
      const after = grip(), [across, down] = after.at.map((value, axis) => value - before.at[axis]);
      travelled += Math.hypot(across, down) * frame.clientWidth;
      if (travelled > 5) this.moveTo(this.x - across * this.span, this.y + down * this.span);
      if (before.apart && after.apart) this.zoom(after.apart / before.apart, ...after.at);
    };
    frame.onpointerup = (event) => {
      const [across, down] = within(event);
      if (pointers.delete(event.pointerId) && travelled <= 5) tapped(this.x + across * this.span, this.y - down * this.span);
    };
    frame.onpointercancel = (event) => pointers.delete(event.pointerId);
    frame.addEventListener("touchmove", (event) => event.touches.length > 1 && event.cancelable && event.preventDefault(), { passive: false });
    frame.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the page still scrolls
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-50, Math.min(event.deltaY, 50)) / 150), ...within(event));
    }, { passive: false });
  }
}
