// What the timeline draws, from the bottom up. A layer is a function of the Timeline, which has
// the context, the theme and the geometry; `timeline.layers.push(layer)` adds one.

import { clamp, whole } from "./dom.js";
import { NONE } from "./items.js";
import { paintRow, shares } from "./shading.js";
import { dimming, spotlight } from "./spotlight.js";

export const RULER = 22; // the height of the time axis
export const GAP = 2; // between a bar and the edges of its row

function bars(view) {
  const { context, image, ratio, axis, theme } = view;
  const pixels = new Uint32Array(image.data.buffer).fill(theme.paperPixel);
  for (const row of view.rowsInSight()) {
    const { top, height } = view.barOf(row);
    const split = shares(view.items, row.tracks, axis.from, axis.to, image.width);
    const [line, lines] = [Math.round(top * ratio), Math.round(height * ratio)];
    paintRow(pixels, image.width, line, lines, split, theme, ratio);
  }
  context.putImageData(image, 0, 0);
}

/** A mark wherever a barrier's phase ended. Many phases have one arrival, and so no width. */
function flips(view) {
  const { context, items, axis } = view;
  context.fillStyle = view.theme.ink;
  context.globalAlpha = 0.6;
  for (const row of view.rowsInSight().filter((row) => row.lane.table === "signals")) {
    const { top, height } = view.barOf(row);
    const marked = new Uint8Array(Math.ceil(view.width) + 1);
    for (const track of row.tracks) {
      items.each(track, axis.from, axis.to, (i) => (marked[Math.floor(view.x(items.end[i]))] = 1));
    }
    marked.forEach((mark, x) => mark && context.fillRect(x, top, 1, height));
  }
  context.globalAlpha = 1;
}

/** Edges and names for the items that are wide enough. */
function labels(view) {
  const { context, items, axis, theme } = view;
  const { start, end } = items;
  const shortest = (5 * axis.length) / view.width;
  context.font = `12px ${theme.font}`;
  context.textBaseline = "middle";
  for (const row of view.rowsInSight()) {
    const { top, height } = view.barOf(row);
    const [first, ...others] = row.tracks;
    items.each(first, axis.from, axis.to, (item) => {
      if (end[item] - start[item] < shortest) return;
      // A row of several tracks is named only where all of them do the same.
      let [from, to] = [Math.max(start[item], axis.from), Math.min(end[item], axis.to)];
      const middle = (from + to) / 2;
      for (const track of others) {
        const other = items.search(track, middle);
        if (other === track.last || start[other] > middle) return;
        if (items.caption[other] !== items.caption[item]) return;
        [from, to] = [Math.max(from, start[other]), Math.min(to, end[other])];
      }
      const [left, right] = [view.x(from), view.x(to)];
      if (!others.length && from === start[item]) {
        context.fillStyle = theme.paper;
        context.fillRect(Math.round(left), top, 1 / view.ratio, height);
      }
      if (right - left < 30) return;
      const [name] = items.captions[items.caption[item]];
      const { width } = context.measureText(name);
      if (width + 10 > right - left) return;
      const fill = theme.fills[items.colour[item]];
      if (fill.hatched) {
        context.fillStyle = fill.ground;
        context.fillRect(left + 2, top + height / 2 - 6, width + 6, 13);
      }
      context.fillStyle = fill.text;
      context.fillText(name, left + 5, top + height / 2 + 0.5);
    });
  }
}

/** The chosen item, what led to it, and arrows between them. */
function selection(view) {
  const { context, items, theme } = view;
  const selected = view.selected === NONE ? view.outlined : view.selected;
  if (selected === NONE) return;
  const chain = [...items.causes(selected), selected].filter((item) => view.boxOf(item));
  // Twice: first a rim in the page's colour, so that the lines show on any bar.
  for (const [colour, width] of [[theme.paper, 4.5], [theme.ink, 1.5]]) {
    context.strokeStyle = context.fillStyle = colour;
    context.lineWidth = width;
    context.lineJoin = "round";
    chain.forEach((item, step) => {
      const box = view.boxOf(item);
      context.strokeRect(box.left, box.top, Math.max(1, box.right - box.left), box.height);
      if (item === selected) return;
      // A commit comes after the MMA that it covers, so its arrow goes straight to the wait.
      const next = chain[step + 1];
      const target = items.start[item] <= items.start[next] ? next : selected;
      const to = view.boxOf(target);
      // An operation begins when it is issued; a wait or a phase ends when it is released.
      arrow(context, box, items.trackOf(target).lane.table === "ops" ? to.left : to.right, to);
    });
  }
}

function arrow(context, from, x, to) {
  const down = to.top > from.top ? 1 : -1;
  const [x0, y0] = [clamp(x, from.left, from.right), from.top + (down > 0 ? from.height : 0)];
  const y = to.top + (down > 0 ? 0 : to.height);
  const neck = y - 6 * down;
  context.beginPath();
  context.moveTo(x0, y0);
  context.bezierCurveTo(x0, (y0 + neck) / 2, x, (y0 + neck) / 2, x, neck);
  context.stroke();
  context.beginPath();
  context.moveTo(x, y);
  context.lineTo(x - 3.5, neck);
  context.lineTo(x + 3.5, neck);
  context.closePath();
  context.stroke();
  context.fill();
}

function ruler(view) {
  const { context, theme, width } = view;
  context.fillStyle = theme.paper;
  context.fillRect(0, 0, width, RULER);
  context.fillStyle = theme.rule;
  context.fillRect(0, RULER - 1, width, 1);
  context.font = `12px ${theme.font}`;
  context.textBaseline = "middle";
  context.fillStyle = theme.quiet;
  for (const tick of view.axis.ticks(width / 90)) {
    const [x, text] = [Math.round(view.x(tick)), whole(tick)];
    context.fillRect(x, RULER - 8, 1, 8);
    if (x + 4 + context.measureText(text).width < width) context.fillText(text, x + 4, RULER / 2);
  }
}

export const LAYERS = [bars, flips, dimming, labels, spotlight, selection, ruler];
