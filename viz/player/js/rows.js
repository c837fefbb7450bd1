// Which rows the timeline has, given the lanes that are open, and the column of their names.

import { button, el } from "./dom.js";

const HEIGHTS = { section: 21, lane: 23, barrier: 18, track: 18 };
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
  const needed = rows.reduce((sum, row) => sum + (row.kind === "track" ? 0 : HEIGHTS[row.kind]), 0);
  const growth = Math.max(1, Math.min(TALLEST, room / needed));
  let top = 0;
  for (const row of rows) {
    row.top = top;
    row.height = Math.floor(HEIGHTS[row.kind] * (row.kind === "track" ? 1 : growth));
    top += row.height;
  }
  return rows;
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
    element.title = row.name;
  }
  element.style.height = `${row.height}px`;
  return element;
}
