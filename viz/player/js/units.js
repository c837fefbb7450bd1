// The parts, the tensor core and TMA's queue. Each function builds one, with its `element` and its
// `show(cycle)`. roles.js and barriers.js have the rest of an SM.

import { el, set, size, write } from "./dom.js";

const WORDS = { free: "free", queued: "queued", filling: "filling", full: "full", reading: "being read" };
const MEANINGS = {
  free: "Nothing here will be read again, so it can be filled.",
  queued: "A tile has been asked for, and its copy waits for its turn in TMA.",
  filling: "It is being written, and cannot be used yet.",
  full: "It holds data that is still to be read.",
  reading: "Its data is being read.",
};

/** What a label such as "A 3,12" means. `ranges` is the same tile in elements. */
export function labelMeaning(name, ranges) {
  const [, tensor, place] = name.match(/^(\S+) (\d+(?:,\d+)*)$/) ?? [];
  if (!place || !ranges?.startsWith(`${tensor}[`)) return "";
  return `“${name}” is a tile of ${tensor}: its numbers say which one, counted in tiles from 0.`;
}

/** A slot of shared memory, or some columns of TMEM. */
export function part(player, data) {
  const track = player.track(data.track);
  const [bar, tile, state] = [el("div.bar"), el("b.tile"), el("span.state")];
  const range = data.tmem && el("span.span", `${data.low}:${data.high}`);
  const element = el(data.tmem ? "div.part.sum" : "div.part.slot", bar, tile, state, range);
  if (data.tmem) element.style.flexGrow = data.high - data.low;
  player.selection.offer(element, data.name, (cycle) => {
    const { state, name, detail, site } = track.valueAt(cycle);
    const what = data.tmem
      ? `These are ${data.high - data.low} columns of TMEM.`
      : `This is a slot: ${size(data.high - data.low)} of shared memory that holds one tile at a time.`;
    return {
      title: `${data.name}: ${WORDS[state]}`,
      detail: name && `${name}: ${detail}`,
      about: [what, MEANINGS[state], labelMeaning(name, detail)].join(" "),
      sources: [player.data.sites[site]],
    };
  });
  function show(cycle) {
    const [{ value, progress }] = track.at(cycle);
    set(element, "state", value.state);
    write(tile, value.name);
    write(state, WORDS[value.state]);
    bar.style.scale = value.state === "filling" && !data.tmem ? `${progress} 1` : "";
  }
  return { ...data, track, element, show };
}

export function tensorCore(player, data, sm) {
  const [products, copies] = [player.track(data.products), player.track(data.tmemCopies)];
  const [bar, operands, into] = [el("div.bar"), el("b.operands"), el("span.state")];
  const element = el("div.product", bar, operands, into);
  function words(cycle) {
    const [product, copy] = [products.longestAt(cycle), copies.longestAt(cycle)];
    const now = product ?? copy;
    if (!now) return { state: "idle", what: "idle", where: "" };
    const { operands, into, drawn, site } = now.value;
    const known = { progress: now.progress, site };
    if (!product) return { ...known, state: "copying", what: `copies\n${operands}`, where: "to TMEM" };
    const where = drawn ? `into ${into || "registers"}` : "of another CTA";
    return { ...known, state: "busy", what: operands.join("\n× ") || "MMA", where };
  }
  player.selection.offer(element, "Tensor core", (cycle) => {
    const { state, what, where, site } = words(cycle);
    const inUse = sm.transfers.at(cycle).filter(({ value }) => value.action === player.data.actions.MMA);
    return {
      title: `Tensor core: ${state}`,
      detail: state !== "idle" && `${what.replaceAll("\n", " ")} ${where}`,
      about: player.data.terms["tensor core"][1],
      sources: [player.data.sites[site]],
      related: inUse.map(({ value }) => sm.parts[value.part].element),
    };
  });
  function show(cycle) {
    const { state, what, where, progress = 0 } = words(cycle);
    set(element, "state", state);
    write(operands, what);
    write(into, where);
    bar.style.scale = `${progress} 1`;
  }
  return { element, show };
}

/** The copies that TMA has been asked for, and has not begun. */
export function queue(player, data) {
  const track = player.track(data.queue);
  const element = el("div.queue");
  player.selection.offer(element, "TMA's queue", (cycle) => {
    const copies = track.at(cycle).map(({ value }) => value);
    return {
      title: `TMA's queue: ${copies.length || "empty"}${copies.length ? " waiting" : ""}`,
      detail: copies.map((copy) => copy.name).join(" · "),
      about: "TMA starts one copy after another. A copy waits here until its turn, and only then sets out.",
      sources: [player.data.sites[copies[0]?.site]],
    };
  });
  function show(cycle) {
    const { length } = track.at(cycle);
    set(element, "state", length ? "queued" : "");
    write(element, `${length} queued`);
  }
  return { element, show };
}
