// Inside an SM, or each SM of a cluster: the units in the order that data passes through them.

import { el } from "./dom.js";
import { Transfers } from "./transfers.js";
import { barrierGroup, part, role, tensorCore } from "./units.js";
import { write } from "./transport.js";

const NOTE =
  "A simplified picture: sizes are not to scale, and a tile moves evenly from its start to its end.";

const unit = (style, title, ...children) =>
  el(`div.unit.${style}`, el("div.label", title), ...children);

export class Inside {
  constructor(player) {
    this.player = player;
    this.widgets = []; // each has `show(cycle)`
    this.eventTracks = [];
    this.thingOfTrack = new Map();
    this.hbm = unit("pillar.far", "HBM");
    this.l2 = unit("pillar.far", "L2");
    this.sms = player.data.sms.map((sm) => this.#sm(sm));
    const starts = this.sms.map((sm) => sm.transfers.start[0]).filter((start) => start !== undefined);
    this.firstTransfer = starts.length ? Math.min(...starts) : undefined;
    this.transfers = new Transfers(this);
    const sms = el("div.sms", ...this.sms.map((sm) => sm.root));
    this.board = el("div.board", ...(starts.length ? [this.hbm, this.l2] : []), sms);
    this.board.append(this.transfers.canvas);
    const more = player.data.sms.some((sm) => sm.crowded)
      ? " Several CTAs share the SM; the slots and barriers are those of one."
      : "";
    const note = starts.length ? NOTE + more : "This run records no data on the move.";
    this.root = el("section.inside", this.board, el("p.note", note));
  }

  #sm(data) {
    const { player } = this;
    const { items } = player;
    const sm = { transfers: player.track(data.transfers) };
    sm.parts = data.parts.map((each) => part(player, each));
    const lanes = items.lanes.filter((lane) => lane.table === "spans" && lane.sm === data.sm);
    sm.roles = lanes.map((lane) => role(player, lane, sm));
    const groups = Map.groupBy(data.barriers, (barrier) => barrier.group);
    sm.barriers = [...groups].map(([name, members]) => barrierGroup(player, name, members, sm));
    const core = data.products.values.length ? tensorCore(player, data.products, sm) : null;
    this.widgets.push(...sm.parts, ...sm.roles, ...sm.barriers, ...(core ? [core] : []));
    this.eventTracks.push(...sm.parts.map((p) => p.track), ...sm.barriers.flatMap((b) => b.tracks));
    for (const { lane, thing } of sm.roles) {
      for (const track of lane.tracks) this.thingOfTrack.set(track, thing);
    }

    const slots = sm.parts.filter((each) => !each.tmem);
    const rings = [...Map.groupBy(slots, (slot) => slot.buffer)].map(([name, members]) => {
      const row = el("div.slots", ...members.map((slot) => slot.element));
      row.classList.toggle("many", members.length > 8);
      return el("div.ring", el("div.caption", name), row);
    });
    sm.tma = data.hasTma && unit("pillar.tma", "TMA");
    sm.shared = rings.length > 0 && unit("shared", "Shared memory", el("div.rings", ...rings));
    sm.core = core && unit("core", "Tensor core", core.element);
    sm.tmem = slots.length < sm.parts.length && this.#tmem(data, sm);
    const title = sm.transfers.start.length ? "Warps and their registers" : "Warps";
    sm.warps = unit("warps", title, el("div.roles", ...sm.roles.map((each) => each.element)));
    const key = el(
      "div.key",
      el("b", "mbarriers"),
      el("span", el("span.parity", "0"), "phase; arrivals, bytes due"),
    );
    sm.root = el(
      "div.sm",
      el("div.number", `SM ${data.sm}`),
      el("div.path", sm.tma, sm.shared, sm.core, sm.tmem, sm.warps),
      groups.size > 0 && el("div.barriers", key, ...sm.barriers.map((each) => each.element)),
    );
    return sm;
  }

  #tmem(data, sm) {
    const { player } = this;
    const [allocated, caption] = [player.track(data.allocated), el("div.caption")];
    const total = player.data.tmemColumns ? ` of ${player.data.tmemColumns}` : "";
    this.widgets.push({
      show: (cycle) => write(caption, `${allocated.valueAt(cycle)}${total} allocated`),
    });
    const parts = sm.parts.filter((each) => each.tmem);
    const unused = player.data.tmemColumns - parts.reduce((sum, p) => sum + p.high - p.low, 0);
    const rest = unused > 0 && el("div.unused", "unused");
    if (rest) rest.style.flexGrow = unused;
    return unit("tmem", "TMEM columns", caption, el("div.columns", ...parts.map((p) => p.element), rest));
  }

  restyle(theme) {
    this.inSight = this.root.offsetWidth > 0;
    if (this.inSight) this.transfers.restyle(theme);
  }

  show(cycle) {
    for (const widget of this.widgets) widget.show(cycle);
    this.transfers.draw(cycle);
  }
}
