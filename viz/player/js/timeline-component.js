// The timeline as Streamlit mounts it. Streamlit calls this again on a rerun or a change of theme.

import { Items } from "./items.js";
import { Timeline } from "./timeline.js";
import { unpack } from "./unpack.js";

const mounted = new WeakMap();

export default function mount({ data, parentElement }) {
  const unpacked = unpack(data);
  let view = mounted.get(parentElement);
  if (view?.items.id === unpacked.header.id) {
    view.restyle();
  } else {
    // Another SM of a run that is as long keeps the zoom.
    const axis = view?.items.cycles === unpacked.header.cycles ? view.axis : undefined;
    view?.remove();
    view = new Timeline(parentElement, new Items(unpacked), axis);
    const { focus } = unpacked.header;
    if (focus) view.axis.show(focus[0], focus[1] - focus[0]);
    mounted.set(parentElement, view);
  }
  return () => {
    view.remove();
    mounted.delete(parentElement);
  };
}
