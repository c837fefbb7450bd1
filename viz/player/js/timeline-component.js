// The timeline as Streamlit mounts it. Streamlit calls this again on a rerun or a change of theme.

import { Items } from "./items.js";
import { keepZoom } from "./moment.js";
import { Timeline } from "./timeline.js";
import { unpack } from "./unpack.js";

const mounted = new WeakMap();

export default function mount({ data, parentElement }) {
  const unpacked = unpack(data);
  let { view, release } = mounted.get(parentElement) ?? {};
  if (view?.items.id === unpacked.header.id) {
    view.restyle();
  } else {
    release?.();
    view?.remove();
    view = new Timeline(parentElement, new Items(unpacked));
    const { focus, cycles } = unpacked.header;
    if (focus) view.axis.show(focus[0], focus[1] - focus[0]);
    // Another SM of a run that is as long keeps the zoom.
    release = keepZoom(`${cycles} ${focus}`, view.axis);
    mounted.set(parentElement, { view, release });
  }
  return () => {
    release();
    view.remove();
    mounted.delete(parentElement);
  };
}
