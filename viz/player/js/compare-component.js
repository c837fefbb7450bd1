// Two timelines on one axis, as Streamlit mounts them. viz/player/paired_data.py packs the data.

import { Axis } from "./axis.js";
import { button, el } from "./dom.js";
import { Items } from "./items.js";
import { RULER } from "./layers.js";
import { keepZoom } from "./moment.js";
import { Timeline } from "./timeline.js";
import { unpack } from "./unpack.js";

const AROUND_DRIFT = 6; // times the gap between the runs
const mounted = new WeakMap();

/** A layer that marks the cycle at which this run ends the first operation that is out of step. */
const driftAt = (cycle) => (view) => {
  const { context, theme } = view;
  for (const [colour, width, dashes] of [[theme.paper, 4, []], [theme.ink, 1.5, [5, 3]]]) {
    context.strokeStyle = colour;
    context.lineWidth = width;
    context.setLineDash(dashes);
    context.beginPath();
    context.moveTo(view.x(cycle), RULER);
    context.lineTo(view.x(cycle), view.height);
    context.stroke();
  }
  context.setLineDash([]);
};

function build(parent, { titles, focus, drift }, both) {
  const root = el("div.pair");
  parent.append(root);
  const axis = new Axis(Math.max(...both.map((items) => items.cycles)));
  const views = both.map((items, side) => {
    // Both must fit one screen. A recording has no lane for the tensor core.
    items.lanes = items.lanes.filter(({ table, name }) => table === "spans" || name === "Tensor core");
    items.lanes.forEach((lane) => delete lane.section); // one section needs no heading
    const view = new Timeline(root, items, axis);
    view.legend.before(el("b.side", titles[side]));
    if (drift) view.layers.push(driftAt(drift[side]));
    return view;
  });
  if (drift) {
    const length = AROUND_DRIFT * Math.max(Math.abs(drift[1] - drift[0]), 1000);
    const go = () => axis.show((drift[0] + drift[1] - length) / 2, length);
    views[0].range.after(button("tool", "Go to the first drift", go, "Drift"));
  }
  if (focus) axis.show(focus[0], focus[1] - focus[0]);
  return { root, views, release: keepZoom(`pair ${titles}`, axis) };
}

export default function mount({ data, parentElement }) {
  const { header, columns } = unpack(data);
  const remove = () => {
    const pair = mounted.get(parentElement);
    pair?.release();
    pair?.views.forEach((view) => view.remove());
    pair?.root.remove();
    mounted.delete(parentElement);
  };
  const parts = [columns.first, columns.second].map((column) => unpack(new Uint8Array(column)));
  const id = JSON.stringify([header, ...parts.map((part) => part.header.id)]);
  if (mounted.get(parentElement)?.id === id) {
    mounted.get(parentElement).views.forEach((view) => view.restyle());
  } else {
    remove();
    const both = parts.map((part) => new Items(part));
    mounted.set(parentElement, { id, ...build(parentElement, header, both) });
  }
  return remove;
}
