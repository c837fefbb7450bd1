// Mouse, touch and keyboard for the timeline.

import { NONE } from "./items.js";

const SLACK = 4; // pixels that a click may move before it is a drag
const KEYS = {
  "+": (view) => view.axis.zoom(1.5),
  "=": (view) => view.axis.zoom(1.5),
  "-": (view) => view.axis.zoom(1 / 1.5),
  0: (view) => view.axis.reset(),
  ArrowLeft: (view) => view.axis.pan(-0.15),
  ArrowRight: (view) => view.axis.pan(0.15),
  ArrowUp: (view) => view.names.scrollBy(0, -46),
  ArrowDown: (view) => view.names.scrollBy(0, 46),
  n: (view) => view.stepToWait(1),
  p: (view) => view.stepToWait(-1),
  f: (view) => view.fitSelection(),
  Escape: (view) => view.select(NONE),
};

export function listen(view) {
  const { canvas, axis, names } = view;
  let press = null;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    view.tip.hidden = true; // it would cover the arrows
    canvas.setPointerCapture(event.pointerId);
    press = { x: event.offsetX, y: event.offsetY, from: axis.from, scroll: names.scrollTop };
  });
  canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => {
    if (!press) return view.hover(x, y);
    press.dragged ||= Math.hypot(x - press.x, y - press.y) > SLACK;
    if (!press.dragged) return;
    axis.show(press.from - ((x - press.x) * axis.length) / view.width, axis.length);
    names.scrollTop = press.scroll - (y - press.y);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press && !press.dragged) view.select(view.itemAt(event.offsetX, event.offsetY));
    press = null;
  });
  canvas.addEventListener("pointercancel", () => (press = null));
  canvas.addEventListener("pointerleave", () => (view.tip.hidden = true));

  const wheel = (event) => {
    event.preventDefault();
    const { deltaX, deltaY } = event;
    if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
      axis.pan((deltaX || deltaY) / view.width);
    } else {
      // A pinch arrives as a wheel with Ctrl held, in much smaller steps.
      const rate = event.ctrlKey && Math.abs(deltaY) < 50 ? 0.01 : 0.003;
      axis.zoom(Math.exp(-deltaY * rate), event.offsetX / view.width);
    }
  };
  canvas.addEventListener("wheel", wheel, { passive: false });

  view.root.addEventListener("keydown", (event) => {
    const act = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act(view);
  });
}
