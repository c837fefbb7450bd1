// The things inside an SM. Each function builds one, with its `element` and its `show(cycle)`.

import { el, whole } from "./dom.js";
import { write } from "./transport.js";

const WORDS = { free: "free", filling: "filling", full: "full", reading: "being read" };

function set(element, name, value) {
  if (element.dataset[name] !== value) element.dataset[name] = value;
}

const size = (bytes) => (bytes % 1024 ? `${bytes} B` : `${bytes / 1024} KB`);

/** A slot of shared memory, or an accumulator's columns of TMEM. */
export function part(player, data) {
  const track = player.track(data.track);
  const [bar, tile, state] = [el("div.bar"), el("b.tile"), el("span.state")];
  const range = data.tmem && el("span.span", `${data.low}:${data.high}`);
  const element = el(data.tmem ? "div.part.sum" : "div.part.slot", bar, tile, state, range);
  element.title = data.name;
  if (data.tmem) element.style.flexGrow = data.high - data.low;
  player.selectable(element, (cycle) => {
    const { state, held, site } = track.valueAt(cycle);
    const extent = data.tmem ? "TMEM" : `${size(data.high - data.low)} of shared memory`;
    const detail = [held[1], extent].filter(Boolean).join(" · ");
    return { title: `${data.name}: ${WORDS[state]}`, detail, source: player.data.sites[site] };
  });
  function show(cycle) {
    const [{ value, progress }] = track.at(cycle);
    set(element, "state", value.state);
    write(tile, value.held[0]);
    write(state, WORDS[value.state]);
    bar.style.scale = value.state === "filling" && !data.tmem ? `${progress} 1` : "";
  }
  return { ...data, track, element, show };
}

export function tensorCore(player, packed, sm) {
  const track = player.track(packed);
  const [bar, operands, into] = [el("div.bar"), el("b.operands"), el("span.state")];
  const element = el("div.product", bar, operands, into);
  player.selectable(element, (cycle) => {
    const product = track.valueAt(cycle);
    const inUse = sm.transfers.at(cycle).filter(({ value }) => value.action === player.data.actions.MMA);
    return {
      title: product ? "Tensor core: at work" : "Tensor core: idle",
      detail: product?.operands.join(" × "),
      source: player.data.sites[product?.site],
      related: inUse.map(({ value }) => sm.parts[value.part].element),
    };
  });
  function show(cycle) {
    const [now] = track.at(cycle);
    set(element, "state", now ? "busy" : "idle");
    write(operands, now ? now.value.operands.join("\n× ") || "MMA" : "idle");
    write(into, now ? `into ${now.value.into || "registers"}` : "");
    bar.style.scale = `${now?.progress ?? 0} 1`;
  }
  return { element, show };
}

/** A role's warps, from the timeline's own tracks. The words are those of its first busy warp. */
export function role(player, lane, sm) {
  const { items } = player;
  const dots = lane.tracks.map(() => el("span.dot"));
  const doing = el("span.doing");
  const element = el("div.role", el("b.who", lane.name), el("span.dots", ...dots), doing);
  element.classList.toggle("crowd", dots.length > 8);
  const itemsAt = (cycle) =>
    lane.tracks.map((track) => {
      // A wait that never ends is drawn up to the last cycle, and holds there too.
      const item = items.search(track, Math.min(Math.floor(cycle) + 1, items.cycles));
      return item < track.last && items.start[item] <= cycle ? item : undefined;
    });
  const leading = (now) => {
    const running = now.filter((item) => item !== undefined);
    return running.find((item) => !items.isWait(item)) ?? running[0];
  };

  const thing = player.selectable(element, (cycle) => {
    const item = leading(itemsAt(cycle));
    if (item === undefined) return { title: `${lane.name}: not running` };
    const [name, detail] = items.captions[items.caption[item]];
    const cycles = items.end[item] > items.lastCycle
      ? ""
      : `${whole(items.end[item] - items.start[item])} ${items.unit}, ${items.origin}`;
    const [cause] = items.causes(item).slice(-1);
    const by = cause !== undefined && `released by ${items.captions[items.caption[cause]][0]}`;
    const awaited = sm.barriers.flatMap((group) => group.chips).filter((c) => name === `wait ${c.name}`);
    return {
      title: `${items.trackOf(item).owner}: ${name}`,
      detail: [detail, cycles, by].filter(Boolean).join(" · "),
      source: items.sites[items.site[item]],
      related: awaited.map((chip) => chip.element),
    };
  });
  function show(cycle) {
    const now = itemsAt(cycle);
    const colour = (item) => player.data.colours[items.colour[item]] ?? "";
    now.forEach((item, i) => set(dots[i], "colour", colour(item)));
    const item = leading(now);
    write(doing, item === undefined ? "not running" : items.captions[items.caption[item]][0]);
    set(element, "colour", colour(item));
  }
  return { lane, thing, element, show };
}

/** The barriers of one array, such as a ring's, and the roles that wait on them. */
export function barrierGroup(player, name, members, sm) {
  const chips = members.map((member) => barrier(player, member, sm));
  const waiting = el("span.waiters");
  const heading = el("div.caption", el("span", name), waiting);
  const element = el("div.group", heading, el("div.chips", ...chips.map((chip) => chip.element)));
  // Room for the name and for the longest of the roles that ever wait here.
  const longest = Math.max(0, ...members.flatMap((m) => m.waiters.values.map(([role]) => role.length)));
  element.style.setProperty("--letters", name.length + longest);
  function show(cycle) {
    const roles = new Set(chips.flatMap((chip) => chip.show(cycle)));
    write(waiting, [...roles].join(", "));
  }
  return { element, chips, show, tracks: chips.map((chip) => chip.counts) };
}

function barrier(player, data, sm) {
  const [counts, waiters] = [player.track(data.counts), player.track(data.waiters)];
  const [parity, pending] = [el("span.parity"), el("span.pending")];
  const element = el("div.chip", parity, pending);
  element.title = data.name;
  element.classList.toggle("counts-bytes", data.countsBytes);
  player.selectable(element, (cycle) => {
    const count = counts.valueAt(cycle);
    const waits = waiters.at(cycle).map(({ value }) => value);
    const who = [...Map.groupBy(waits, (wait) => wait.role)].map(
      ([name, own]) => `${name} waits (warp ${own.map((wait) => wait.warp).join(", ")})`,
    );
    const facts = count
      ? [`arrivals pending: ${count.pending}`, `bytes pending: ${whole(count.bytes)}`]
      : [];
    const warps = sm.roles.filter(({ lane }) =>
      waits.some(({ role, warp }) => [role, `${role} WG${warp >> 2}`].includes(lane.name)));
    const phase = count ? `phase ${count.phase} (parity ${count.phase % 2})` : "not initialised";
    return {
      title: `${data.name}: ${phase}`,
      detail: [...facts, ...who].join(" · "),
      source: player.data.sites[(waits[0] ?? count)?.site],
      related: warps.map((each) => each.element),
    };
  });
  function show(cycle) {
    const count = counts.valueAt(cycle);
    const roles = waiters.at(cycle).map(({ value }) => value.role);
    const bytes = count?.bytes ? `, ${size(count.bytes).replace(/ (K?)B/, (_, k) => k || "B")}` : "";
    write(parity, count ? String(count.phase % 2) : "–");
    set(parity, "parity", parity.textContent);
    write(pending, count ? `${count.pending}${bytes}` : "");
    set(element, "colour", roles.length ? "waiting" : "");
    return roles;
  }
  return { name: data.name, element, counts, show };
}
