// Layers that dim the timeline and light what viz/player/spotlight.py chose.

import { clamp } from "./dom.js";
import { NONE } from "./items.js";

const MAX_JOINED = 600; // parts in view, beyond which the lines between them would hide them
const [FADE, GREYING] = [0.3, 0.7];
const ARROW_SPACING = 20;
const CLEAR_OF_RULER = 32;
const NARROWEST = 6; // pixels, of a fault's access

/** The lit parts in view, each with its box on the canvas. */
function boxesInView(view) {
  const { items, axis } = view;
  const rows = new Map();
  for (const row of view.rows) row.tracks?.forEach((track) => rows.set(track, row));
  items.litTrack ??= Array.from(items.lit, (item) => item !== NONE && items.trackOf(item));
  const boxes = new Map();
  items.lit.forEach((item, part) => {
    const row = rows.get(items.litTrack[part]);
    const [from, to] = [items.litStart[part], items.litEnd[part]];
    if (!row || to < axis.from || from > axis.to) return;
    const left = Math.max(view.x(from), -2);
    const right = Math.max(Math.min(view.x(to), view.width + 2), items.arrows ? left + NARROWEST : left);
    boxes.set(part, { item, left, right, ...view.barOf(row) });
  });
  return boxes;
}

const middleOf = (box) => box.top + box.height / 2;

/** Dimmed bars lose more colour than contrast, because a projector washes pale colours out. */
export function dimming(view) {
  const { context, items } = view;
  if (!view.dimmed) return;
  // Warps of one role share a row, and a hole that is cut twice closes again.
  const boxes = [...boxesInView(view).values()];
  const holes = items.arrows ? withoutOverlap(boxes) : boxes;
  context.save();
  context.beginPath();
  context.rect(0, 0, view.width, view.height);
  for (const box of holes) context.rect(box.left, box.top, box.right - box.left, box.height);
  context.fillStyle = view.theme.paper;
  context.globalAlpha = FADE;
  context.fill("evenodd");
  Object.assign(context, { globalCompositeOperation: "saturation", globalAlpha: GREYING, fillStyle: "#808080" });
  context.fill("evenodd");
  context.restore();
}

function withoutOverlap(boxes) {
  const overlap = (a, b) => a.top === b.top && a.left < b.right && b.left < a.right;
  return boxes.filter((box, i) => !boxes.slice(0, i).some((other) => overlap(box, other)));
}

/** One line along the foot of every part, which steps from lane to lane at each hand-over. */
function join(context, boxes) {
  context.beginPath();
  for (const box of boxes) {
    context.lineTo(box.left, box.top + box.height);
    context.lineTo(box.right, box.top + box.height);
  }
  context.stroke();
}

/** From one wait to another, at their right-hand end, clear of their names. */
function arrow(context, from, to, number) {
  const x = Math.min(from.right, to.right) - (number + 1) * ARROW_SPACING;
  const inset = from.top === to.top ? from.height / 3 : 0; // a role can wait for itself
  const [y0, y1] = [middleOf(from) - inset, middleOf(to) + inset];
  const down = y1 > y0 ? 1 : -1;
  context.beginPath();
  context.arc(x, y0, 2, 0, 2 * Math.PI);
  context.moveTo(x, y0);
  context.lineTo(x, y1);
  context.moveTo(x - 4.5, y1 - 7 * down);
  context.lineTo(x, y1);
  context.lineTo(x + 4.5, y1 - 7 * down);
  context.stroke();
}

/** The order that a race lacks: a dashed line from the end of one access to the start of the next. */
function missingOrder(context, from, to) {
  const ends = [[from.right, middleOf(from)], [to.left, middleOf(to)]];
  const [[x0, y0], [x1, y1]] = ends;
  const bend = y0 === y1 ? -1.2 * from.height : 0;
  context.setLineDash([5, 5]);
  context.beginPath();
  context.moveTo(x0, y0);
  context.bezierCurveTo(x0 + 30, y0 + bend, x1 - 30, y1 + bend, x1, y1);
  context.stroke();
  context.setLineDash([]);
  context.beginPath();
  for (const [dx, dy] of [[-7, -4.5], [0, 0], [-7, 4.5]]) context.lineTo(x1 + dx, y1 + dy);
  context.stroke();
}

/** The words go above the two accesses, or below them where there is no room. */
function nameTheGap(view, from, to) {
  const { context, items, theme } = view;
  context.font = `600 13px ${theme.font}`;
  context.textBaseline = "middle";
  const width = context.measureText(items.gap).width + 12;
  const x = clamp((from.right + to.left - width) / 2, 0, view.width - width);
  const above = Math.min(from.top, to.top) - 14;
  const y = above > CLEAR_OF_RULER ? above : Math.max(from.top, to.top) + from.height + 14;
  context.fillStyle = "#c4262e";
  context.beginPath();
  context.roundRect(x, y - 10, width, 20, 4);
  context.fill();
  context.fillStyle = "#fff";
  context.fillText(items.gap, x + 6, y + 0.5);
}

export function spotlight(view) {
  const { context, items, theme } = view;
  if (!items.lit) return;
  const boxes = boxesInView(view);
  const pair = items.gap && boxes.size === 2 && [boxes.get(0), boxes.get(1)];
  context.lineJoin = context.lineCap = "round";
  // Twice: first a rim in the page's colour, so that the lines show on any bar.
  for (const [colour, width] of [[theme.paper, 4.5], [theme.ink, 2]]) {
    context.strokeStyle = colour;
    context.lineWidth = width;
    for (const box of items.arrows ? boxes.values() : []) {
      context.strokeRect(box.left, box.top, box.right - box.left, box.height);
    }
    items.arrows?.forEach((ends, number) => {
      const [from, to] = ends.map((part) => boxes.get(part));
      if (from && to) arrow(context, from, to, number);
    });
    if (pair) missingOrder(context, ...pair);
    if (!items.arrows && boxes.size <= MAX_JOINED) join(context, boxes.values());
  }
  if (pair) nameTheGap(view, ...pair);
}
