// What the address keeps of a player and of a timeline. A link may hold any text.

import { address } from "./address.js";

const numbers = (text) => (text ? String(text).split(",").map(Number) : []).filter(Number.isFinite);
const zoomOf = (axis) => [axis.from, axis.to].map(Math.round).join();

function restoreZoom(axis, zoom) {
  const [from, to] = numbers(zoom);
  if (to > from) axis.show(from, to - from);
}

/** Keep the range of cycles that `axis` shows. Like the next, it returns what ends that. */
export function keepZoom(id, axis) {
  const first = zoomOf(axis);
  axis.addEventListener("change", () => address.changed());
  return address.keep(`timeline ${id}`, {
    state: () => ({ zoom: zoomOf(axis) === first ? null : zoomOf(axis) }),
    restore: ({ zoom }) => restoreZoom(axis, zoom ?? first),
  });
}

export function keepMoment(id, player) {
  const { playhead, root } = player;
  const { axis } = player.timeline;
  const first = { speed: playhead.speed, view: root.dataset.view };
  const changed = () => address.changed();
  playhead.addEventListener("change", changed);
  axis.addEventListener("change", changed);
  new MutationObserver(changed).observe(root, { attributeFilter: ["data-view"] });
  return address.keep(`player ${id}`, {
    state: () => ({
      cycle: String(Math.floor(playhead.cycle)),
      play: playhead.playing || null,
      speed: playhead.speed === first.speed ? null : playhead.speed,
      view: root.dataset.view === first.view ? null : root.dataset.view,
      zoom: zoomOf(axis),
    }),
    restore({ cycle, play, speed, view, zoom }) {
      player.showView(["inside", "tiling"].includes(view) ? view : first.view);
      playhead.setSpeed(numbers(speed)[0] ?? first.speed);
      if (numbers(cycle).length) playhead.pause(numbers(cycle)[0]);
      restoreZoom(axis, zoom);
      if (play && !matchMedia("(prefers-reduced-motion)").matches) playhead.play();
    },
  });
}
