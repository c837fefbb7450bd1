// What the player explains: the thing under the pointer in a tooltip, and the chosen one in a card.
//
// A *thing* has `describe(cycle)`, which gives `{title, detail, about, sources, related, actions}`,
// and usually an `element`. `detail` is its state now, `about` says what it is, and `related` are
// the elements to light with it.

import { source } from "./details.js";
import { button, el } from "./dom.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

export class Selection extends EventTarget {
  constructor(playhead) {
    super();
    Object.assign(this, { playhead, chosen: null, lit: [], things: new WeakMap() });
    this.card = el("div.selection");
    this.card.hidden = true;
    this.card.setAttribute("aria-live", "polite");
  }

  /** Make `element` explain itself under the pointer. */
  explain(element, describe) {
    const thing = { element, describe };
    element.classList.add("explained");
    this.things.set(element, thing);
    return thing;
  }

  /** The same, and a click or Enter chooses it. */
  offer(element, name, describe) {
    element.classList.add("thing");
    element.tabIndex = 0;
    element.dataset.name = name;
    element.setAttribute("role", "button");
    return this.explain(element, describe);
  }

  /** `floating(event)` may find a thing that is drawn over the elements of `stage`. */
  listen(stage, floating) {
    const toggle = (thing) => this.choose(thing === this.chosen ? null : thing);
    const at = (target, kind) => this.things.get(target.closest(kind));
    stage.addEventListener("click", ({ target }) =>
      toggle(at(target, ".thing") ?? at(target, ".explained") ?? null));
    stage.addEventListener("keydown", ({ key, target }) => {
      if (key === "Enter" && this.things.has(target)) toggle(this.things.get(target));
    });
    stage.addEventListener("pointermove", (event) => {
      const { clientX: left, clientY: y } = event;
      this.#point(floating(event) ?? at(event.target, ".explained"), { left, top: y - 8, bottom: y + 14 });
    });
    stage.addEventListener("pointerleave", () => this.#point());
  }

  #point(thing, near) {
    Object.assign(this, { pointed: thing, near, tipKey: null });
    if (thing) this.#showTooltip();
    else hideTooltip(this);
  }

  remove() {
    this.#point();
  }

  choose(thing) {
    Object.assign(this, { chosen: thing, cardKey: null });
    this.card.hidden = !thing;
    this.card.dataset.kind = thing?.kind ?? "";
    this.#point();
    this.show();
    this.dispatchEvent(new Event("change"));
  }

  show() {
    if (this.pointed) this.#showTooltip();
    const told = this.chosen?.describe(this.playhead.cycle);
    const lit = told ? [this.chosen.element, ...(told.related ?? [])].filter(Boolean) : [];
    for (const element of this.lit) if (!lit.includes(element)) element.classList.remove("lit");
    for (const element of (this.lit = lit)) element.classList.add("lit");
    const sources = told?.sources?.filter(Boolean) ?? [];
    const key = told && [told.title, told.detail, ...sources.map((each) => each.where)].join();
    if (!told || key === this.cardKey) return;
    this.cardKey = key;
    const words = [el("b.title", told.title), el("div.detail", told.detail), el("div.about-it", told.about)];
    const actions = told.actions ?? [button("tool", "Close (Esc)", () => this.choose(null), "×")];
    this.card.replaceChildren(el("div.facts", ...words), ...sources.map(source), el("div.actions", ...actions));
  }

  #showTooltip() {
    const { title, detail, about } = this.pointed.describe(this.playhead.cycle);
    const key = `${title} ${detail}`;
    if (key !== this.tipKey) showTooltip(this, this.near, title, detail, about);
    this.tipKey = key;
  }
}
