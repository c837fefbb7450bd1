// Inside an SM, or each SM of a cluster: the units in the order that data passes through them.

import { ABOUT_CHIPS, barrierGroup } from "./barriers.js";
import { el, write } from "./dom.js";
import { role } from "./roles.js";
import { Transfers } from "./transfers.js";
import { part, queue, tensorCore } from "./units.js";

const NOTE =
  "A simplified picture: sizes are not to scale, and a tile moves evenly from its start to its end.";
const CROWDED = " Several CTAs share the SM. The picture is of one, and the others' warps are drawn small.";

export class Inside {
  constructor(player) {
    this.player = player;
    this.widgets = []; // each has `show(cycle)`
    this.changeTracks = [];
    this.hbm = this.#unit("pillar.far", "HBM", ["HBM"]);
    this.l2 = this.#unit("pillar.far", "L2", ["L2"]);
    this.sms = player.data.sms.map((sm) => this.#sm(sm));
    const starts = this.sms.map((sm) => sm.transfers.start[0]).filter((start) => start !== undefined);
    this.firstTransfer = starts.length ? Math.min(...starts) : undefined;
    this.transfers = new Transfers(this);
    const sms = el("div.sms", ...this.sms.map((sm) => sm.root));
    sms.classList.toggle("cluster", this.sms.length > 1);
    this.board = el("div.board", ...(starts.length ? [this.hbm, this.l2] : []), sms);
    this.board.append(this.transfers.canvas);
    const more = player.data.sms.some((sm) => sm.crowded) ? CROWDED : "";
    const note = starts.length ? NOTE : "This run records no data on the move.";
    this.root = el("section.inside", this.board, el("p.note", note + more));
  }

  /** Make `element` tell the glossary's meanings of `terms`. */
  #explained(element, terms) {
    const known = terms.map((term) => this.player.data.terms[term]);
    const about = known.slice(1).map(([title, meaning]) => `${title}: ${meaning}`).join(" ");
    this.player.selection.explain(element, () => ({ title: known[0][0], detail: known[0][1], about }));
    return element;
  }

  #unit(style, title, terms, ...children) {
    return this.#explained(el(`div.unit.${style}`, el("div.label", title), ...children), terms);
  }

  #sm(data) {
    const { player } = this;
    const sm = { transfers: player.track(data.transfers), drawn: player.track(data.drawn) };
    sm.parts = data.parts.map((each) => part(player, each));
    const lanes = player.items.lanes.filter((lane) => lane.table === "spans" && lane.sm === data.sm);
    sm.roles = lanes.map((lane) => role(player, lane, sm));
    const groups = [...Map.groupBy(data.barriers, (barrier) => barrier.group)].map(([name, members]) =>
      barrierGroup(player, name, members, sm));
    sm.chips = groups.flatMap((group) => group.chips);
    const usesCore = data.products.values.length + data.tmemCopies.values.length > 0;
    const core = usesCore && tensorCore(player, data, sm);
    const waiting = data.hasTma && queue(player, data);
    const number = this.#explained(el("div.number"), ["SM", "CTA"]);
    const name = (cycle) => [`SM ${data.sm}`, data.ctas[sm.drawn.valueAt(cycle)]];
    const heading = { show: (cycle) => write(number, name(cycle).filter(Boolean).join(" · ")) };
    this.widgets.push(heading, ...sm.parts, ...sm.roles, ...groups, ...[core, waiting].filter(Boolean));
    this.changeTracks.push(...sm.parts.map((p) => p.track), ...sm.chips.map((chip) => chip.counts));

    const slots = sm.parts.filter((each) => !each.tmem);
    const rings = [...Map.groupBy(slots, (slot) => slot.buffer)].map(([name, members]) => this.#ring(name, members));
    sm.tma = waiting && this.#unit("pillar.tma", "TMA", ["TMA"], waiting.element);
    sm.shared = rings.length > 0 && this.#unit("shared", "Shared memory", ["shared memory"], el("div.rings", ...rings));
    sm.core = core && this.#unit("core", "Tensor core", ["tensor core", "MMA"], core.element);
    sm.tmem = slots.length < sm.parts.length && this.#tmem(data, sm);
    const title = sm.transfers.start.length ? "Warps and their registers" : "Warps";
    const roles = el("div.roles", ...sm.roles.map((each) => each.element));
    sm.warps = this.#unit("warps", title, ["warp", "register"], roles);
    const key = el("div.key", el("b", "mbarriers"), el("span", el("span.parity", "0"), "phase; arrivals, bytes due"));
    player.selection.explain(key, () => ({ title: "mbarriers", about: ABOUT_CHIPS }));
    sm.root = el(
      "div.sm",
      number,
      el("div.path", sm.tma, sm.shared, sm.core, sm.tmem, sm.warps),
      groups.length > 0 && el("div.barriers", key, ...groups.map((each) => each.element)),
    );
    return sm;
  }

  #ring(name, slots) {
    const row = el("div.slots", ...slots.map((slot) => slot.element));
    row.classList.toggle("many", slots.length > 8);
    const caption = el("div.caption", name);
    const count = slots.length > 1 ? `${slots.length} slots, each for one tile` : "room for one tile";
    const about = `This is the kernel's own name for a buffer in shared memory. It has ${count}.`;
    this.player.selection.explain(caption, () => ({ title: name, about }));
    return el("div.ring", caption, row);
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
    const rest = unused > 0 && el("div.unused", "no tiles");
    if (rest) rest.style.flexGrow = unused;
    const columns = el("div.columns", ...parts.map((p) => p.element), rest);
    columns.classList.toggle("many", parts.length > 4);
    return this.#unit("tmem", "TMEM columns", ["TMEM", "accumulator"], caption, columns);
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
