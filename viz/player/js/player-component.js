// The player as Streamlit mounts it. Streamlit calls this again on a rerun or a change of theme.

import { Items } from "./items.js";
import { keepMoment } from "./moment.js";
import { Player } from "./player.js";
import { unpack } from "./unpack.js";

const mounted = new WeakMap();

export default function mount({ data, parentElement }) {
  // viz/player/player_data.py joins three packs: this header, the machine and the timeline.
  const { header } = unpack(data);
  let { player, release } = mounted.get(parentElement) ?? {};
  if (player?.id === header.id) {
    player.restyle();
  } else {
    const [machineSize, bothSize] = header.sizes;
    const both = data.subarray(data.length - bothSize);
    const items = new Items(unpack(both.subarray(machineSize)));
    release?.();
    player?.remove();
    player = new Player(parentElement, header, unpack(both.subarray(0, machineSize)), items);
    // The SMs of one run share their moment, unless the page itself names a cycle.
    release = keepMoment(header.cycle === null ? items.cycles : header.id, player);
    mounted.set(parentElement, { player, release });
  }
  return () => {
    release();
    player.remove();
    mounted.delete(parentElement);
  };
}
