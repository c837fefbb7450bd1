// The player as Streamlit mounts it. Streamlit calls this again on a rerun or a change of theme.

import { Items } from "./items.js";
import { Player } from "./player.js";
import { unpack } from "./unpack.js";

const mounted = new WeakMap();

export default function mount({ data, parentElement }) {
  // viz/player/player_data.py joins three packs: this header, the machine and the timeline.
  const { header } = unpack(data);
  let player = mounted.get(parentElement);
  if (player?.id === header.id) {
    player.restyle();
  } else {
    const [machineSize, bothSize] = header.sizes;
    const both = data.subarray(data.length - bothSize);
    const items = new Items(unpack(both.subarray(machineSize)));
    const last = player;
    last?.remove();
    player = new Player(parentElement, header, unpack(both.subarray(0, machineSize)), items);
    if (last) player.showView(last.root.dataset.view);
    if (last?.playhead.cycles === items.cycles) {
      // Another SM of the same run: stay at the moment.
      player.playhead.seek(last.playhead.cycle);
    }
    mounted.set(parentElement, player);
  }
  return () => {
    player.remove();
    mounted.delete(parentElement);
  };
}
