// A role's warps inside an SM, from the timeline's own tracks.

import { el, set, whole, write } from "./dom.js";

const ABOUT = "A role is the warps that share one job. Each square is a warp of 32 threads, coloured as the timeline is.";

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

  /** The drawn CTA's largest group of warps that do the same, as state/followed.py chooses it. */
  function largestGroup(now, cycle) {
    const cta = sm.drawn.valueAt(cycle);
    const running = now.filter((item) => item !== undefined && items.cta[item] === cta);
    const weight = ([activity, members]) => (activity === items.meeting ? 0.5 : members.length);
    const groups = [...Map.groupBy(running, (item) => items.activity[item])];
    const [activity, members] = groups.sort((a, b) => weight(b) - weight(a) || a[0] - b[0])[0] ?? [];
    if (!members) return { words: "not running" };
    const count = members.length < running.length ? `${members.length} of ${running.length} ` : "";
    return { item: members[0], words: count + items.activities[activity] };
  }

  function describe(item, title) {
    if (item === undefined) return { title, about: ABOUT };
    const [name] = items.captions[items.caption[item]];
    const cycles = items.isStuck(item)
      ? ""
      : `${whole(items.end[item] - items.start[item])} ${items.unit}, ${items.origin}`;
    const [cause] = items.causes(item).slice(-1);
    const by = cause !== undefined && `released by ${items.captions[items.caption[cause]][0]}`;
    return {
      title,
      detail: [`${items.trackOf(item).name}: ${name}`, cycles, by].filter(Boolean).join(" · "),
      about: ABOUT,
      sources: [items.sites[items.site[item]]],
      related: awaited(item),
    };
  }

  function awaited(item) {
    const [name] = items.captions[items.caption[item]];
    return sm.chips.filter((chip) => name === `wait ${chip.name}`).map((chip) => chip.element);
  }

  player.selection.offer(element, lane.name, (cycle) => {
    const { item, words } = largestGroup(itemsAt(cycle), cycle);
    return describe(item, `${lane.name}: ${words}`);
  });
  dots.forEach((dot, number) =>
    player.selection.explain(dot, (cycle) => {
      const item = itemsAt(cycle)[number];
      const words = item === undefined ? "not running" : items.activities[items.activity[item]];
      return describe(item, `${lane.tracks[number].owner}: ${words}`);
    }));

  function show(cycle) {
    const [now, cta] = [itemsAt(cycle), sm.drawn.valueAt(cycle)];
    const colour = (item) => player.data.colours[items.colour[item]] ?? "";
    now.forEach((item, i) => {
      set(dots[i], "colour", colour(item));
      set(dots[i], "cta", item === undefined || items.cta[item] === cta ? "" : "other");
    });
    const { item, words } = largestGroup(now, cycle);
    write(doing, words);
    set(element, "colour", colour(item));
  }

  /** The elements that show `item`: the role, its warp's square, and what it waits on. */
  function showing(item) {
    const number = lane.tracks.indexOf(items.trackOf(item));
    return number < 0 ? [] : [element, dots[number], ...awaited(item)];
  }
  return { lane, element, show, showing };
}
