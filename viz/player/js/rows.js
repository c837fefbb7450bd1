// Which rows the timeline has, given the lanes that are open, and the column of their names.

import { button, clamp, el } from "./dom.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const HEIGHTS = { section: 21, lane: 23, barrier: 18, track: 18 };
const SHORTEST = 0.72; // how far rows shrink, so that an SM's warps and units are all in sight
const TALLEST = 1.5; // how far rows grow to fill a tall window

/** Rows from the top: `{kind, top, height, name}`, and `lane` and `tracks` unless a heading. */
export function layOut(lanes, open, room) {
  const rows = [];
  let section;
  for (const lane of lanes) {
    if (lane.section !== section) rows.push({ kind: "section", name: (section = lane.section) });
    const kind = lane.table === "signals" ? "barrier" : "lane";
    rows.push({ kind, name: lane.name, lane, tracks: lane.tracks });
    if (!open.has(lane)) continue;
    lane.tracks.forEach((track, number) => {
      rows.push({ kind: "track", name: track.name || `#${number + 1}`, lane, tracks: [track] });
    });
  }
  // Only the lanes count, so that opening one does not move those above it.
  const height = (some) => some.reduce((sum, row) => sum + (row.kind === "track" ? 0 : HEIGHTS[row.kind]), 0);
  const fitting = room / height(rows) >= 1 ? room / height(rows) : Math.min(1, room / height(essential(rows)));
  const growth = clamp(fitting, SHORTEST, TALLEST);
  let top = 0;
  for (const row of rows) {
    row.top = top;
    row.height = Math.floor(HEIGHTS[row.kind] * (row.kind === "track" ? 1 : growth));
    top += row.height;
  }
  return rows;
}

/** The rows down to the last of the first SM's warps and units. */
export function essential(rows) {
  const sm = rows.find((row) => row.lane)?.lane.sm;
  return rows.slice(0, rows.findLastIndex((row) => row.kind === "lane" && row.lane.sm === sm) + 1);
}

export function nameOf(row, open, toggle) {
  const text = el("span.text", row.name);
  let element;
  if (row.kind !== "track" && row.tracks?.length > 1) {
    const count = el("span.count", `×${row.tracks.length}`);
    element = button(`name.${row.kind}`, row.name, () => toggle(row.lane), text, count);
    element.setAttribute("aria-expanded", open.has(row.lane));
  } else {
    element = el(`div.name.${row.kind}`, text);
  }
  element.removeAttribute("title");
  element.dataset.name = row.name;
  if (row.lane) {
    element.classList.add("explained");
    const explain = () => showTooltip(element, element.getBoundingClientRect(), row.name, row.lane.about);
    element.addEventListener("pointerenter", explain);
    for (const type of ["pointerleave", "click"]) element.addEventListener(type, () => hideTooltip(element));
  }
  element.style.height = `${row.height}px`;
  return element;
}
