// A layer that dims the timeline and lights what viz/player/spotlight.py chose.

import { NONE } from "./items.js";

const MAX_JOINED = 600; // parts in view, beyond which the lines between them would hide them
const ARROW_SPACING = 20;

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
    const [left, right] = [Math.max(view.x(from), -2), Math.min(view.x(to), view.width + 2)];
    boxes.set(part, { item, left, right, ...view.barOf(row) });
  });
  return boxes;
}

const middleOf = (box) => box.top + box.height / 2;

function dimAround(view, boxes) {
  const { context } = view;
  context.save();
  context.beginPath();
  context.rect(0, 0, view.width, view.height);
  for (const box of boxes) context.rect(box.left, box.top, box.right - box.left, box.height);
  context.globalAlpha = 0.72;
  context.fillStyle = view.theme.paper;
  context.fill("evenodd");
  context.restore();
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

export function spotlight(view) {
  const { context, items, theme } = view;
  if (!items.lit) return;
  const boxes = boxesInView(view);
  // Warps of one role share a row, and a hole that is cut twice closes again.
  const holes = items.arrows ? new Map([...boxes.values()].map((box) => [box.top, box])) : boxes;
  dimAround(view, holes.values());
  context.lineJoin = context.lineCap = "round";
  // Twice: first a rim in the page's colour, so that the lines show on any bar.
  for (const [colour, width] of [[theme.paper, 4], [theme.ink, 1.6]]) {
    context.strokeStyle = colour;
    context.lineWidth = width;
    items.arrows?.forEach((ends, number) => {
      const [from, to] = ends.map((part) => boxes.get(part));
      if (from && to) arrow(context, from, to, number);
    });
    if (!items.arrows && boxes.size <= MAX_JOINED) join(context, boxes.values());
  }
}
