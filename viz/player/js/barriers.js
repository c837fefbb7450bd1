// An SM's mbarriers, each as a chip.

import { el, set, size, whole, write } from "./dom.js";

export const ABOUT_CHIPS =
  "An mbarrier lets warps wait for signals and for TMA's bytes. The circle is the parity of its phase, which " +
  "flips when all have come. After it stand the arrivals, and any bytes, that are still due. Hatching means that a warp waits on it.";

/** The barriers of one array, such as a ring's, and the roles that wait on them. */
export function barrierGroup(player, name, members, sm) {
  const chips = members.map((member) => barrier(player, member, sm));
  const waiting = el("span.waiters");
  const heading = el("div.caption", el("span", name), waiting);
  const element = el("div.group", heading, el("div.chips", ...chips.map((chip) => chip.element)));
  // Room for the name and for the longest of the roles that ever wait here.
  const longest = Math.max(0, ...members.flatMap((m) => m.waiters.values.map(([role]) => role.length)));
  element.style.setProperty("--letters", name.length + longest);
  player.selection.explain(heading, () => ({
    title: name,
    about: `This is the kernel's own name for ${chips.length > 1 ? "these mbarriers" : "this mbarrier"}. The roles that wait here now follow it, in red.`,
  }));
  function show(cycle) {
    const roles = new Set(chips.flatMap((chip) => chip.show(cycle)));
    write(waiting, [...roles].join(", "));
  }
  return { element, chips, show };
}

function due({ pending, bytes }) {
  const counts = [pending && `${whole(pending)} arrival${pending === 1 ? "" : "s"}`, bytes && `${whole(bytes)} bytes`];
  return `Still due: ${counts.filter(Boolean).join(" and ") || "nothing"}`;
}

function barrier(player, data, sm) {
  const [counts, waiters] = [player.track(data.counts), player.track(data.waiters)];
  const [parity, pending] = [el("span.parity"), el("span.pending")];
  const element = el("div.chip", parity, pending);
  element.classList.toggle("counts-bytes", data.countsBytes);
  player.selection.offer(element, data.name, (cycle) => {
    const count = counts.valueAt(cycle);
    const waits = waiters.at(cycle).map(({ value }) => value);
    const who = [...Map.groupBy(waits, (wait) => wait.role)].map(
      ([name, own]) => `${name} waits (warp ${own.map((wait) => wait.warp).join(", ")})`,
    );
    const warps = sm.roles.filter(({ lane }) =>
      waits.some(({ role, warp }) => [role, `${role} WG${warp >> 2}`].includes(lane.name)));
    const phase = count ? `phase ${count.phase} (parity ${count.phase % 2})` : "not initialised";
    return {
      title: `${data.name}: ${phase}`,
      detail: [count && due(count), ...who].filter(Boolean).join(" · "),
      about: ABOUT_CHIPS,
      sources: [player.data.sites[(waits[0] ?? count)?.site]],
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
