// The player: one playhead, and the views that follow it.
//
// A view has `root`, `restyle(theme)` and `show(cycle)`. selection.js explains their parts.

import { button, clamp, el, write } from "./dom.js";
import { Inside } from "./inside.js";
import { NONE } from "./items.js";
import { Playhead } from "./playhead.js";
import { Selection } from "./selection.js";
import { TilingView } from "./tiling.js";
import { Timeline } from "./timeline.js";
import { Tour } from "./tour.js";
import { Track } from "./track.js";
import { listenToKeys, transport } from "./transport.js";

const SECONDS_IN_VIEW = 30; // of playback, on the timeline at first
const MARGIN = 12; // pixels left below the timeline

export class Player {
  constructor(parent, { id, link, cycle }, { header, columns }, items) {
    Object.assign(this, { id, link, items, data: header });
    this.track = (packed) => new Track(packed, columns);
    this.playhead = new Playhead(items.cycles, header.speed);
    this.selection = new Selection(this.playhead);
    this.captions = header.captions && this.track(header.captions);
    this.events = header.events && this.track(header.events);
    this.inside = header.sms.length ? new Inside(this) : null;
    this.tiling = header.sheets.length ? new TilingView(this) : null;
    this.tour = header.tour.length ? new Tour(this) : null;
    this.views = [this.inside, this.tiling].filter(Boolean);
    this.#build(parent);

    this.removal = new AbortController();
    const { signal } = this.removal;
    listenToKeys(this, signal);
    this.playhead.addEventListener("change", () => this.#show());
    this.selection.addEventListener("change", () => this.#showChoice());
    window.addEventListener("resize", () => this.#fit(), { signal });
    this.observer = new ResizeObserver(() => this.restyle());
    this.observer.observe(this.stage);
    this.showView("inside");
    if (this.inside) this.timeline.axis.show(0, header.speed * SECONDS_IN_VIEW);
    this.#showChoice();
    if (cycle !== null) return void this.playhead.pause(cycle);
    if (this.hasFault) return void this.goToHighlight();
    // Cold caches are not much to watch, so begin as the first data sets out.
    const first = this.inside?.firstTransfer ?? this.captions?.start[1] ?? 0;
    this.playhead.seek(first - header.speed / 2);
    if (!matchMedia("(prefers-reduced-motion)").matches) this.playhead.play();
  }

  get hasFault() {
    return Boolean(this.data.highlight) && this.data.highlight.kind !== "stall";
  }

  remove() {
    cancelAnimationFrame(this.playhead.frame);
    this.removal.abort();
    this.observer.disconnect();
    this.selection.remove();
    this.timeline.remove();
    this.root.remove();
  }

  #build(parent) {
    [this.sentence, this.aside] = [el("p.sentence"), el("p.aside")];
    this.words = el("div.words", this.sentence, this.aside);
    const tab = (name, text) => button(`tab.for-${name}`, text, () => this.showView(name), text);
    const tabs = el("div.tabs", tab("inside", "Inside the SM"), tab("tiling", "Tiling"));
    this.stage = el("div.views", ...this.views.map((view) => view.root));
    this.selection.listen(this.stage, (event) => this.inside?.transfers.thingAt(event));
    const telling = el("div.telling", this.words, this.views.length > 1 && tabs);
    this.root = el("div.player", transport(this), telling, this.stage, this.selection.card);
    this.root.tabIndex = -1;
    this.root.player = this; // for tests, benchmarks and the browser's console
    parent.append(this.root);

    // The units' lanes go first, next to the picture that shows the same units.
    const sms = this.data.sms.map(({ sm }) => sm);
    const order = (lane) => (lane.table === "signals" ? Infinity : 2 * sms.indexOf(lane.sm) + (lane.table === "spans"));
    this.items.lanes.sort((a, b) => order(a) - order(b) || 0);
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
    this.#fit();
  }

  /** Give the timeline the rest of the window. A player far down its page may have most of it. */
  #fit() {
    if (this.hasFault) return; // which may lie in any lane, so none is scrolled out of sight
    const [own, lanes] = [this.root, this.timeline.body].map((each) => each.getBoundingClientRect());
    const above = clamp(own.top, 0, innerHeight / 3) + lanes.top - own.top;
    this.timeline.fit(innerHeight - above - MARGIN);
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
    write(this.aside, sentence?.detail ?? "");
    this.words.classList.toggle("stalled", Boolean(sentence?.stalled));
    for (const view of this.views) if (view.inSight) view.show(cycle);
    // Turn the page as the needle leaves it, which costs less than scrolling at every frame.
    const moved = playing || cycle !== this.shownAt;
    if (moved && (cycle < axis.from || cycle > axis.to)) {
      axis.show(cycle - axis.length * (playing ? 0.05 : 0.5), axis.length);
    }
    this.shownAt = cycle;
    this.#placeNeedle();
    this.selection.show();
  }

  #showChoice() {
    const { chosen } = this.selection;
    this.root.classList.toggle("selecting", Boolean(chosen));
    this.timeline.dimmed = chosen?.kind === "fault";
    this.timeline.outline(chosen?.item ?? NONE);
    this.#show();
    this.#fit();
  }

  #placeNeedle() {
    const { axis } = this.timeline;
    const share = (this.playhead.cycle - axis.from) / axis.length;
    this.needle.hidden = share < 0 || share > 1;
    this.needle.style.left = `${100 * share}%`;
  }

  /** Stop at the next (1) or previous (-1) event, or with `every`, at any change at all. */
  stepToEvent(step, every) {
    if (this.tour?.running) return this.tour.step(step);
    const now = Math.floor(this.playhead.cycle);
    const changes = () => (every ? [this.captions, ...this.inside.changeTracks] : [this.events]);
    const tracks = this.inside ? changes() : [this.tiling.turns];
    const times = tracks.map((track) => track.nextStart(now, step)).filter((t) => t !== undefined);
    this.playhead.pause(step > 0 ? Math.min(...times) : Math.max(...times));
  }

  /** Go to the run's fault or its worst stall, and light the very warps and slots that it is about. */
  goToHighlight() {
    const { items, inside, data } = this;
    if (!data.highlight) return;
    const { cycle, title, detail, spans, sites, parts } = data.highlight;
    const found = spans.map((span) => items.itemOfSpan(span)).filter((item) => item !== NONE);
    const related = [
      ...found.flatMap((item) => inside.sms.flatMap((sm) => sm.roles.flatMap((role) => role.showing(item)))),
      ...parts.map(([sm, part]) => inside.sms[sm].parts[part].element),
    ];
    const told = { title, detail, related, sources: sites.map((site) => data.sites[site]) };
    const kind = this.hasFault ? "fault" : "stall";
    this.showView("inside");
    this.selection.choose({ kind, item: this.hasFault ? NONE : found[0], describe: () => told });
    if (items.focus) this.timeline.axis.show(items.focus[0], items.focus[1] - items.focus[0]);
    this.playhead.pause(cycle);
  }
}
