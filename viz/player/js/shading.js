// Bars, drawn pixel by pixel: each column of a row is split by the share of its time that each
// colour took. Drawing only the last span of a pixel would hide the stalls when zoomed out.

import { NONE } from "./items.js";

/** `shares[x * colours + colour]` for `width` columns from `from` to `to`, averaged over tracks. */
export function shares(items, tracks, from, to, width) {
  const { start, end, colour } = items;
  const colours = items.palette.length;
  const result = new Float32Array(width * colours);
  const scale = width / (to - from);
  const weight = 1 / tracks.length;
  for (const track of tracks) {
    for (let i = items.search(track, from); i < track.last && start[i] < to; i++) {
      let left = Math.max(0, (start[i] - from) * scale);
      const right = Math.min(width, (end[i] - from) * scale);
      for (let x = Math.floor(left); x < right; left = ++x) {
        result[x * colours + colour[i]] += (Math.min(right, x + 1) - left) * weight;
      }
    }
  }
  return result;
}

/** Paint one row's `columnShares` into `pixels`, from line `top`. Idle time is left at the top. */
export function paintRow(pixels, width, top, height, columnShares, theme, ratio) {
  const { fills } = theme;
  const period = Math.round(6 * ratio);
  const stripe = Math.round(ratio);
  const lines = pixels.length / width;
  pixels.fill(theme.lanePixel, Math.max(0, top) * width, Math.max(0, top + height) * width);
  for (let x = 0; x < width; x++) {
    let total = 0;
    let y = top + height - 1;
    for (let colour = fills.length - 1; colour >= 0; colour--) {
      const share = columnShares[x * fills.length + colour];
      if (share === 0) continue;
      total += share;
      const { groundPixel, stripePixel } = fills[colour];
      // However short a span is, it gets a line while there is room for one.
      const edge = Math.min(y, top + height - Math.round(total * height));
      for (const last = Math.max(edge, top); y >= last; y--) {
        if (y < 0 || y >= lines) continue;
        pixels[y * width + x] = (x + y - top) % period < stripe ? stripePixel : groundPixel;
      }
    }
  }
}

/** The item painted `rise` (0 to 1) of the way up the column for the cycles `from` to `to`. */
export function itemInColumn(items, tracks, from, to, rise) {
  const column = shares(items, tracks, from, to, 1);
  let wanted = NONE;
  for (let colour = column.length - 1, total = 0; colour >= 0 && total <= rise; colour--) {
    if (column[colour] > 0) wanted = colour;
    total += column[colour];
  }
  let [best, longest] = [NONE, 0];
  for (const track of tracks) {
    items.each(track, from, to, (item) => {
      const overlap = Math.min(to, items.end[item]) - Math.max(from, items.start[item]);
      if (items.colour[item] === wanted && overlap > longest) [best, longest] = [item, overlap];
    });
  }
  return best;
}

/** The item that ends nearest to `cycle`, within `reach` cycles. It finds those with no width. */
export function itemNear(items, tracks, cycle, reach) {
  let best = NONE;
  for (const track of tracks) {
    items.each(track, cycle - reach, cycle + reach, (item) => {
      const distance = Math.abs(items.end[item] - cycle);
      if (distance <= reach) [best, reach] = [item, distance];
    });
  }
  return best;
}
