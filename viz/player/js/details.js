// Words about an item: the tooltip, and the panel under the timeline.

import { button, el, whole } from "./dom.js";
import { NONE } from "./items.js";

function heading(view, item) {
  const [name] = view.items.captions[view.items.caption[item]];
  const { owner } = view.items.trackOf(item);
  const swatch = swatchOf(view.theme.fills[view.items.colour[item]]);
  return el("div.heading", swatch, el("b.what", name), el("span.owner", owner));
}

function detail(items, item) {
  const [, text] = items.captions[items.caption[item]];
  const doing = !items.isWait(item) && items.activities[items.activity[item]];
  const words = [doing, text].filter(Boolean).join(" ");
  return words && el("div.detail", words);
}

function timing(items, item) {
  const [start, end] = [items.start[item], items.end[item]];
  if (items.isStuck(item)) return el("div.timing", `from ${whole(start)} on · ${items.origin}`);
  const time = items.clockMhz ? ` (${whole(((end - start) * 1000) / items.clockMhz)} ns)` : "";
  const range = `${whole(start)} to ${whole(end)}`;
  return el("div.timing", `${whole(end - start)} ${items.unit}${time} · ${range} · ${items.origin}`);
}

export function source(site) {
  if (!site) return null;
  const indents = site.lines.filter((line) => line.trim()).map((line) => line.search(/\S/));
  const indent = Math.min(...indents);
  const lines = site.lines.map((line, i) => {
    const number = site.first + i;
    const spec = number === site.line ? "div.line.own" : "div.line";
    return el(spec, el("span.number", String(number)), el("span.code", line.slice(indent)));
  });
  return el("div.source", el("div.where", site.where), el("div.lines", ...lines));
}

export function swatchOf(fill) {
  const swatch = el("span.swatch");
  swatch.style.background = fill.swatch;
  return swatch;
}

export function tooltip(view, item) {
  const { items } = view;
  const site = items.sites[items.site[item]];
  const where = site && el("div.timing", site.where);
  return [heading(view, item), detail(items, item), timing(items, item), where].filter(Boolean);
}

/** Two cards: the item, and what led to it. */
export function panel(view, item) {
  const { items } = view;
  const own = el(
    "section.card.chosen",
    el("div.facts", heading(view, item), detail(items, item), timing(items, item)),
    source(items.sites[items.site[item]]),
  );
  const [span, op] = [items.bySpan[item], items.byOp[item]];
  if (span === NONE && op === NONE) return [own];

  const table = items.trackOf(item).lane?.table;
  const verb = { spans: "Released by", ops: "Issued by", signals: "Ended by" }[table] ?? "From";
  const step = (words, cause) => {
    const link = button("link", "Go to this", () => view.reveal(cause), heading(view, cause));
    link.disabled = !items.trackOf(cause).lane;
    return el("div.step", el("span.verb", words), link);
  };
  const facts = op === NONE
    ? [step(verb, span), detail(items, span), timing(items, span)]
    : [step(verb, op), detail(items, op), span !== NONE && step("through", span)];
  const site = items.sites[items.site[span === NONE ? op : span]];
  return [own, el("section.card.cause", el("div.facts", ...facts), source(site))];
}

export function help() {
  const keys = [
    ["Scroll", "zoom"],
    ["Drag", "pan"],
    ["+ − ← →", "zoom and pan"],
    ["N P", "next or previous wait"],
    ["F", "fit the selection"],
    ["0", "whole run"],
  ];
  const hints = keys.map(([key, effect]) => el("span.hint", el("kbd", key), effect));
  return [el("div.help", el("b", "Click a wait to see who released it."), ...hints)];
}
