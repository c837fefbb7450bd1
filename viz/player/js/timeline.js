// The timeline: its elements, its geometry, and what is selected. layers.js does the drawing.

import { Axis } from "./axis.js";
import { help, panel, swatchOf, tooltip } from "./details.js";
import { button, clamp, el, whole, write } from "./dom.js";
import { listen } from "./gestures.js";
import { NONE } from "./items.js";
import { GAP, LAYERS, RULER } from "./layers.js";
import { essential, layOut, nameOf } from "./rows.js";
import { itemInColumn, itemNear } from "./shading.js";
import { readTheme } from "./theme.js";

const OTHER_HEIGHT = 280; // of the page's headline, the toolbar and the line of help

export class Timeline {
  constructor(parent, items, axis = new Axis(items.cycles)) {
    this.items = items;
    this.axis = axis;
    this.layers = [...LAYERS];
    this.selected = this.outlined = NONE;
    this.dimmed = Boolean(items.lit); // around what a spotlight lights
    this.open = new Set(items.lanes.filter((lane) => lane.table === "blocks" && lane.tracks[1]));
    this.#build(parent);
    this.#layOut();
    this.restyle();
    listen(this);
    const onMove = () => {
      this.tip.hidden = true;
      this.redraw();
    };
    this.removal = new AbortController();
    const { signal } = this.removal;
    axis.addEventListener("change", onMove, { signal });
    this.names.addEventListener("scroll", onMove);
    window.addEventListener("resize", () => this.#layOut(), { signal });
    this.observer = new ResizeObserver(() => this.#resize());
    this.observer.observe(this.stage);
  }

  remove() {
    this.removal.abort();
    this.observer.disconnect();
    cancelAnimationFrame(this.frame);
    this.root.remove();
  }

  #build(parent) {
    this.canvas = el("canvas");
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute("role", "application");
    this.canvas.setAttribute("aria-label", "Timeline. Press N for the next wait.");
    this.context = this.canvas.getContext("2d");
    this.names = el("div.names");
    this.tip = el("div.tip");
    this.tip.hidden = true;
    this.stage = el("div.stage", this.canvas, this.tip);
    this.legend = el("div.legend");
    this.range = el("span.range");
    this.panel = el("div.panel");
    this.panel.setAttribute("aria-live", "polite");
    const controls = el(
      "div.controls",
      this.range,
      button("tool", "Zoom out", () => this.axis.zoom(0.5), "−"),
      button("tool", "Zoom in", () => this.axis.zoom(2), "+"),
      button("tool", "Show the whole run", () => this.axis.reset(), "All"),
    );
    const corner = el("div.corner", `${this.items.unit}, ${this.items.origin}`);
    this.body = el("div.body", corner, this.names, this.stage);
    this.root = el(
      "div.timeline",
      el("div.toolbar", this.legend, controls),
      this.body,
      this.panel,
      this.#wordsDrawn(),
    );
    this.root.view = this; // for tests, benchmarks and the browser's console
    parent.append(this.root);
  }

  /** The canvas's words as hidden text, where the glossary finds their terms. */
  #wordsDrawn() {
    const words = new Set(this.items.captions.flatMap(([name]) => name.split(/[\d[\]]+$/, 1)));
    return Object.assign(el("span", [...words, ...this.items.activities].join(", ")), { hidden: true });
  }

  /** Take up the page's light or dark theme. */
  restyle() {
    this.theme = readTheme(this.root, this.items.palette);
    const used = new Set(this.items.colour);
    const fills = this.theme.fills.filter((_, colour) => used.has(colour));
    this.legend.replaceChildren(...fills.map((fill) => el("span", swatchOf(fill), fill.meaning)));
    this.select(this.selected);
  }

  #resize() {
    this.ratio = devicePixelRatio;
    this.width = Math.max(1, this.stage.clientWidth);
    this.height = Math.max(1, this.stage.clientHeight);
    this.canvas.width = Math.ceil(this.width * this.ratio);
    this.canvas.height = Math.ceil(this.height * this.ratio);
    this.image = this.context.createImageData(this.canvas.width, this.canvas.height);
    this.draw();
  }

  /** Take `room` pixels for the lanes, or more if the first SM's warps and units need it. */
  fit(room) {
    if (Math.round(room) === this.room) return;
    this.room = Math.round(room);
    this.#layOut();
  }

  #layOut() {
    // From the window's height, so that rows stay where they are when the panel opens.
    this.rows = layOut(this.items.lanes, this.open, (this.room ?? innerHeight - OTHER_HEIGHT) - RULER - 2);
    const height = (rows) => rows.reduce((sum, row) => sum + row.height, RULER + 2);
    const least = height(essential(this.rows).filter((row) => row.kind !== "track"));
    const most = this.room === undefined ? Infinity : Math.max(this.room, least);
    this.body.style.height = `${Math.min(height(this.rows) + 6, most)}px`;
    const toggle = (lane) => {
      if (!this.open.delete(lane)) this.open.add(lane);
      this.#layOut();
      this.names.children[this.rows.findIndex((row) => row.lane === lane)].focus();
    };
    const { scrollTop } = this.names;
    this.names.replaceChildren(...this.rows.map((row) => nameOf(row, this.open, toggle)));
    this.names.scrollTop = scrollTop;
    this.redraw();
  }

  /** Draw at the next frame, once however often it is asked for. */
  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.image && this.draw());
  }

  draw() {
    const { axis, context, ratio } = this;
    this.scroll = this.names.scrollTop;
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    for (const layer of this.layers) layer(this);
    // What is drawn after a hang is not time that the run took.
    const { cycles, lastCycle, unit } = this.items;
    const total = cycles > lastCycle ? lastCycle : axis.cycles;
    const shown = Math.max(Math.min(axis.to, total) - axis.from, 0);
    write(this.range, `${whole(shown)} of ${whole(total)} ${unit}${cycles > lastCycle ? ", then a hang" : ""}`);
  }

  // Geometry, in CSS pixels from the canvas's top left corner.

  x(cycle) {
    return ((cycle - this.axis.from) * this.width) / this.axis.length;
  }

  barOf(row) {
    return { top: RULER + row.top - this.scroll + GAP, height: row.height - 2 * GAP };
  }

  rowsInSight() {
    const [top, bottom] = [this.scroll, this.scroll + this.height - RULER];
    return this.rows.filter((row) => row.lane && row.top + row.height > top && row.top < bottom);
  }

  /** The row that shows `item`: its own track's if that is open, else its lane's. */
  rowOf(item) {
    const track = this.items.trackOf(item);
    return this.rows.findLast((row) => row.tracks?.includes(track));
  }

  /** `{left, right, top, height}`, or undefined for an item of another SM. */
  boxOf(item) {
    const row = this.rowOf(item);
    const x = (cycle) => clamp(this.x(cycle), -this.width, 2 * this.width);
    const { start, end } = this.items;
    return row && { left: x(start[item]), right: x(end[item]), ...this.barOf(row) };
  }

  itemAt(x, y) {
    const depth = y - RULER + this.scroll;
    const row = this.rows.find((row) => row.top <= depth && depth < row.top + row.height);
    if (y < RULER || !row?.lane) return NONE;
    const cycles = this.axis.length / this.width;
    const from = this.axis.from + Math.floor(x) * cycles;
    const { top, height } = this.barOf(row);
    const rise = Math.max(0, 1 - (y - top) / height);
    const item = itemInColumn(this.items, row.tracks, from, from + cycles, rise);
    return item === NONE ? itemNear(this.items, row.tracks, from, 4 * cycles) : item;
  }

  // What the gestures do.

  hover(x, y) {
    const { tip } = this;
    const item = this.itemAt(x, y);
    tip.hidden = item === NONE;
    this.canvas.style.cursor = tip.hidden ? "" : "pointer";
    if (tip.hidden) return;
    tip.replaceChildren(...tooltip(this, item));
    const fitsBelow = y + 18 + tip.offsetHeight < this.height;
    tip.style.left = `${clamp(x + 14, 0, this.width - tip.offsetWidth - 4)}px`;
    tip.style.top = `${fitsBelow ? y + 18 : Math.max(-RULER, y - 12 - tip.offsetHeight)}px`;
  }

  select(item) {
    this.selected = item;
    this.panel.replaceChildren(...(item === NONE ? help() : panel(this, item)));
    if (item !== NONE) this.#scrollTo(this.rowOf(item)); // the panel may have covered it
    this.redraw();
  }

  /** Outline `item` and what released it, and leave the panel as it is. */
  outline(item) {
    this.outlined = item;
    if (item !== NONE) this.#scrollTo(this.rowOf(item));
    this.redraw();
  }

  /** Select `item` and bring it into view. */
  reveal(item) {
    const { axis } = this;
    const end = this.items.end[item];
    if (end < axis.from || end > axis.to) axis.show(end - axis.length / 2, axis.length);
    this.select(item);
    this.canvas.focus({ preventScroll: true });
  }

  #scrollTo(row) {
    const { names } = this;
    names.scrollTop = clamp(names.scrollTop, row.top + row.height - names.clientHeight, row.top);
  }

  /** Select the next (1) or previous (-1) wait of the selection's warp, or the first in view. */
  stepToWait(step) {
    const { items, selected, axis } = this;
    const firstInView = (track) => {
      const item = Math.min(items.search(track, axis.from), track.last - 1);
      return items.isWait(item) ? item : items.nextWait(item, step);
    };
    const candidates = selected === NONE
      ? items.lanes.flatMap((lane) => lane.tracks).map(firstInView)
      : [items.nextWait(selected, step)];
    const wait = candidates.find((item) => item !== NONE);
    if (wait !== undefined) this.reveal(wait);
  }

  fitSelection() {
    const { items, selected } = this;
    if (selected === NONE) return;
    const chain = [selected, ...items.causes(selected)];
    const from = Math.min(...chain.map((item) => items.start[item]));
    const length = Math.max(...chain.map((item) => items.end[item])) - from;
    this.axis.show(from - length / 2, length * 2);
  }
}
