// Points are written straight into pixels, which stays smooth at 100,000.

import { GREY } from "corank/colours.js";

const WHITE = 0xffffffff;
const pixel = (channels, strength) => channels.reduce((word, value, place) => word | ((255 - strength * (255 - value)) << (8 * place)), 255 << 24);
const channelsOf = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

// In pixels of a frame with this side. Fewer points are drawn larger, and so are those of a zoomed map.
export function radiusOf(count, side, zoom) {
  return Math.min(Math.max((0.2 * side * Math.max(zoom, 1) ** 0.7) / Math.sqrt(count), side / 700), side / 110);
}

// A sample's few scored points are larger than the grey ones behind them.
export function radii(order, { shades, isSample }, side, zoom) {
  const coloured = order.reduce((sum, point) => sum + (shades[point] !== GREY), 0), usual = radiusOf(order.length, side, zoom);
  const isFew = coloured < order.length / 20;
  if (!isSample) return { grey: usual, coloured: Math.max(usual, isFew ? side / 250 : 0) };
  return { grey: radiusOf(Math.max(order.length / 3, coloured), side, zoom), coloured: radiusOf(coloured, side, zoom) };
}

function disc(radius, side) {
  const offsets = [], edge = Math.ceil(radius);
  for (let dy = -edge; dy <= edge; dy++) {
    for (let dx = -edge; dx <= edge; dx++) if (Math.hypot(dx, dy) <= radius) offsets.push(dy * side + dx);
  }
  return { offsets, edge };
}

export function paint(canvas, side, view, order, colouring, isFaded) {
  canvas.width = canvas.height = side;
  const image = new ImageData(side, side), pixels = new Uint32Array(image.data.buffer).fill(WHITE);
  const { xs, ys } = view, { shades } = colouring, strength = isFaded ? 0.3 : 1;
  const scale = side / view.span, left = side / 2 - view.x * scale, top = side / 2 + view.y * scale;
  const size = radii(order, colouring, side, view.whole / view.span);

  function cover(isGrey, { offsets, edge }, act) {
    for (const point of order) {
      if ((shades[point] === GREY) !== isGrey) continue;
      const x = Math.floor(left + xs[point] * scale), y = Math.floor(top - ys[point] * scale);
      if (x >= edge && y >= edge && x < side - edge && y < side - edge) for (const offset of offsets) act(y * side + x + offset, point);
    }
  }

  // Grey points darken each other, so that the density shows where they overlap.
  const layers = new Uint8ClampedArray(side * side);
  const greys = Array.from({ length: 256 }, (_, n) => pixel([120, 131, 144], strength * Math.min(0.42 + 0.16 * Math.log(n), 1)));
  cover(true, disc(size.grey, side), (at) => {
    layers[at]++;
    pixels[at] = greys[layers[at]];
  });
  const colours = colouring.palette.map((colour) => pixel(channelsOf(colour), strength));
  cover(false, disc(size.coloured, side), (at, point) => {
    pixels[at] = colours[shades[point]];
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}
