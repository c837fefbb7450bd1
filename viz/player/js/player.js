// The player: one playhead, the views that follow it, and what is selected.
//
// A view has `root`, `restyle(theme)` and `show(cycle)`. A *thing* that can be selected has
// `element` and `describe(cycle)`, which gives `{title, detail, source, related}`.

import { source } from "./details.js";
import { button, el } from "./dom.js";
import { Inside } from "./inside.js";
import { Playhead } from "./playhead.js";
import { TilingView } from "./tiling.js";
import { Timeline } from "./timeline.js";
import { Track } from "./track.js";
import { listenToKeys, transport, write } from "./transport.js";

const SECONDS_IN_VIEW = 30; // of playback, on the timeline at first

export class Player {
  constructor(parent, { id, link, cycle }, { header, columns }, items) {
    Object.assign(this, { id, link, items, data: header, selected: null, lit: [] });
    this.track = (packed) => new Track(packed, columns);
    this.playhead = new Playhead(items.cycles, header.speed);
    this.captions = header.captions && this.track(header.captions);
    this.worst = this.#itemOfSpan(header.worstSpan);
    this.inside = header.sms.length ? new Inside(this) : null;
    this.tiling = header.sheets.length ? new TilingView(this) : null;
    this.views = [this.inside, this.tiling].filter(Boolean);
    this.#build(parent);

    this.removal = new AbortController();
    listenToKeys(this, this.removal.signal);
    this.playhead.addEventListener("change", () => this.#show());
    this.observer = new ResizeObserver(() => this.restyle());
    this.observer.observe(this.stage);
    this.showView("inside");
    if (this.inside) this.timeline.axis.show(0, header.speed * SECONDS_IN_VIEW);
    if (cycle !== null) return void this.playhead.pause(cycle);
    // Cold caches are not much to watch, so begin as the first data sets out.
    const first = this.inside?.firstTransfer ?? this.captions?.start[1] ?? 0;
    this.playhead.seek(first - header.speed / 2);
    if (!matchMedia("(prefers-reduced-motion)").matches) this.playhead.play();
  }

  remove() {
    cancelAnimationFrame(this.playhead.frame);
    this.removal.abort();
    this.observer.disconnect();
    this.timeline.remove();
    this.root.remove();
  }

  #build(parent) {
    this.sentence = el("p.sentence");
    this.chosen = el("div.selection");
    this.chosen.hidden = true;
    const tab = (name, text) => button(`tab.for-${name}`, text, () => this.showView(name), text);
    const tabs = el("div.tabs", tab("inside", "Inside the SM"), tab("tiling", "Tiling"));
    this.stage = el("div.views", ...this.views.map((view) => view.root));
    this.stage.addEventListener("click", ({ target }) => {
      if (!target.closest(".thing")) this.select(null);
    });
    const telling = el("div.telling", this.sentence, this.views.length > 1 && tabs);
    this.root = el("div.player", transport(this), telling, this.stage, this.chosen);
    this.root.tabIndex = -1;
    this.root.player = this; // for tests, benchmarks and the browser's console
    parent.append(this.root);

    this.timeline = new Timeline(this.root, this.items);
    const { axis, canvas, stage } = this.timeline;
    this.needle = el("div.needle");
    stage.append(this.needle);
    axis.addEventListener("change", () => this.#placeNeedle());
    let pressedAt;
    canvas.addEventListener("pointerdown", (event) => (pressedAt = event.offsetX));
    canvas.addEventListener("click", ({ offsetX: x }) => {
      if (Math.abs(x - pressedAt) > 4) return; // a drag
      this.playhead.pause(axis.from + (x / this.timeline.width) * axis.length);
    });
  }

  /** Take up the page's theme and size. */
  restyle() {
    this.timeline.restyle();
    const { theme } = this.timeline;
    this.colours = {};
    this.data.colours.forEach((name, number) => {
      const fill = theme.fills[number];
      this.colours[name] = fill.ground;
      this.root.style.setProperty(`--${name}`, fill.hatched ? fill.swatch : fill.ground);
    });
    for (const view of this.views) view.restyle(theme);
    this.#show();
  }

  /** Which view a narrow window shows. A wide one has room for both. */
  showView(name) {
    this.root.dataset.view = this[name] ? name : this.inside ? "inside" : "tiling";
    this.restyle();
  }

  #show() {
    const { cycle, playing } = this.playhead;
    const { axis } = this.timeline;
    const sentence = this.captions?.valueAt(cycle) ?? this.tiling?.sentence(cycle);
    write(this.sentence, sentence?.text ?? "");
    this.sentence.title = this.sentence.textContent;
    this.sentence.classList.toggle("stalled", Boolean(sentence?.stalled));
    for (const view of this.views) if (view.inSight) view.show(cycle);
    // Turn the page as the needle leaves it, which costs less than scrolling at every frame.
    const moved = playing || cycle !== this.shownAt;
    if (moved && (cycle < axis.from || cycle > axis.to)) {
      axis.show(cycle - axis.length * (playing ? 0.05 : 0.5), axis.length);
    }
    this.shownAt = cycle;
    this.#placeNeedle();
    this.#showSelection();
  }

  #placeNeedle() {
    const { axis } = this.timeline;
    const share = (this.playhead.cycle - axis.from) / axis.length;
    this.needle.hidden = share < 0 || share > 1;
    this.needle.style.left = `${100 * share}%`;
  }

  /** Make `element` select a thing that `describe` tells about, and return that thing. */
  selectable(element, describe) {
    const thing = { element, describe };
    element.classList.add("thing");
    element.tabIndex = 0;
    element.setAttribute("role", "button");
    const toggle = () => this.select(this.selected === thing ? null : thing);
    element.addEventListener("click", toggle);
    element.addEventListener("keydown", ({ key }) => key === "Enter" && toggle());
    return thing;
  }

  select(thing) {
    this.selected = thing;
    this.root.classList.toggle("selecting", Boolean(thing));
    this.chosen.hidden = !thing;
    this.#show();
  }

  #showSelection() {
    const told = this.selected?.describe(this.playhead.cycle);
    const lit = told ? [this.selected.element, ...(told.related ?? [])] : [];
    for (const element of this.lit) if (!lit.includes(element)) element.classList.remove("lit");
    for (const element of (this.lit = lit)) element.classList.add("lit");
    const key = told && [told.title, told.detail, told.source?.where].join();
    if (!told || key === this.toldKey) return;
    this.toldKey = key;
    const facts = el("div.facts", el("b.title", told.title), el("div.detail", told.detail));
    this.chosen.replaceChildren(...[facts, source(told.source)].filter(Boolean));
  }

  /** Stop at the next (1) or previous (-1) change of the sentence, a slot or a barrier. */
  stepToEvent(step) {
    const now = Math.floor(this.playhead.cycle);
    const tracks = this.inside ? [this.captions, ...this.inside.eventTracks] : [this.tiling.turns];
    const times = tracks.map((track) => track.nextStart(now, step)).filter((t) => t !== undefined);
    this.playhead.pause(step > 0 ? Math.min(...times) : Math.max(...times));
  }

  goToWorstStall() {
    const { items, worst } = this;
    if (worst < 0) return;
    this.showView("inside");
    const middle = (items.start[worst] + items.end[worst]) / 2;
    this.playhead.pause(items.end[worst] > items.lastCycle ? items.cycles : middle);
    this.select(this.inside.thingOfTrack.get(items.trackOf(worst)));
  }

  #itemOfSpan(span) {
    const { row, tracks } = this.items;
    for (const { lane, first, last } of tracks) {
      const at = lane?.table === "spans" ? row.subarray(first, last).indexOf(span) : -1;
      if (at >= 0) return first + at;
    }
    return -1;
  }
}
