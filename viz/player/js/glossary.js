// Makes the terms of sim/glossary.py explain themselves wherever they stand in a page's text.
//
// The text belongs to React or to another component, so it is never changed: terms are underlined
// as highlighted ranges, and found under the pointer by their rectangles.

import { button, el } from "./dom.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const PAUSE = 400; // milliseconds between two readings of a page that keeps changing
const UNREAD = "script, style, textarea, .ws-tooltip, .ws-terms";
const UNMARKED = "a, button, code, pre, h1, [role=option], .explained, .source"; // these have a look of their own
const SHEET = new CSSStyleSheet();
SHEET.replaceSync(`
  ::highlight(ws-term) { text-decoration: underline dotted #8a93a3; text-underline-offset: 3px; }
  .ws-terms { inset: 3.5rem 1rem auto auto; width: min(30em, 90vw); max-height: 80vh; margin: 0;
    padding: 4px 16px 12px; border: 1px solid #8889; border-radius: 8px; background: #222a36;
    color: #f2f5f9; font: 14px/1.35 "Source Sans", system-ui, sans-serif; }
  .ws-terms dt { margin-top: 9px; font-weight: 700; }
  .ws-terms dd { margin: 0; }
  .ws-terms-button { padding: 3px 10px; border: 1px solid #8888; border-radius: 6px;
    background: none; color: inherit; font: inherit; font-size: 13px; cursor: pointer; }`);

export class Glossary {
  /** Explain the text under `root`. `pattern` and `terms` are viz/player/glossary_data.py's. */
  constructor(root, { pattern, terms }) {
    Object.assign(this, { root, terms, pattern: new RegExp(pattern, "g"), ranges: [] });
    this.bySpelling = new Map(terms.flatMap((term) => term.spellings.map((each) => [each, term])));
    this.observer = new MutationObserver(() => {
      this.timer ??= setTimeout(() => this.#underline(), PAUSE);
    });
    this.removal = new AbortController();
    const { signal } = this.removal;
    for (const type of ["pointermove", "pointerdown"]) {
      root.addEventListener(type, (event) => this.#point(event), { signal });
    }
    root.addEventListener("pointerleave", (e) => e.pointerType === "touch" || hideTooltip(this), { signal });
    document.addEventListener("scroll", () => hideTooltip(this), { signal, capture: true });
    this.#underline();
  }

  remove() {
    clearTimeout(this.timer);
    this.observer.disconnect();
    this.removal.abort();
    this.#highlight([]);
    hideTooltip(this);
  }

  /** A button that lists the page's terms: for keyboards, and for terms that a canvas draws. */
  listButton() {
    const list = Object.assign(el("dl.ws-terms"), { popover: "auto", tabIndex: 0 });
    const fill = () => {
      const texts = [...this.#texts(this.root)].map((node) => node.data ?? node.ariaLabel);
      const used = new Set(texts.join("\n").match(this.pattern)?.map((s) => this.bySpelling.get(s)));
      const shown = this.terms.filter((term) => used.has(term));
      list.replaceChildren(...shown.flatMap((t) => [el("dt", t.title), el("dd", t.meaning)]));
    };
    const open = button("ws-terms-button", "Explain the terms on this page", fill, "Terms");
    open.popoverTargetElement = list;
    return el("span", open, list);
  }

  /** The text nodes under `parent`, and the pictures that have a label in place of text. */
  *#texts(parent) {
    for (const node of parent.childNodes) {
      if (node.nodeType === Node.TEXT_NODE) yield node;
      if (node.nodeType !== Node.ELEMENT_NODE || node.matches(UNREAD)) continue;
      if (node.ariaLabel) yield node;
      yield* this.#texts(node);
      if (node.shadowRoot) {
        this.#watch(node.shadowRoot);
        yield* this.#texts(node.shadowRoot);
      }
    }
  }

  #watch(root) {
    this.observer.observe(root, { subtree: true, childList: true, characterData: true });
    const { adoptedStyleSheets: sheets } = root.getRootNode();
    if (!sheets.includes(SHEET)) sheets.push(SHEET);
  }

  #found(node) {
    return [...node.data.matchAll(this.pattern)].map(({ 0: spelling, index }) => {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + spelling.length);
      return { term: this.bySpelling.get(spelling), range };
    });
  }

  /** Only a term's first use in a paragraph is underlined, which keeps the page calm. */
  #underline() {
    this.timer = undefined;
    this.#watch(this.root);
    const ranges = [];
    for (const node of this.#texts(this.root)) {
      if (!node.data || node.parentElement?.closest(UNMARKED)) continue;
      const firsts = new Map(this.#found(node).reverse().map(({ term, range }) => [term, range]));
      for (const { startOffset, endOffset } of firsts.values()) {
        // A static range costs the browser nothing when the page changes.
        const ends = { startContainer: node, endContainer: node, startOffset, endOffset };
        ranges.push(new StaticRange(ends));
      }
    }
    this.#highlight(ranges);
  }

  #highlight(ranges) {
    if (!CSS.highlights) return; // an older browser explains terms without underlining them
    const all = CSS.highlights.get("ws-term") ?? new Highlight(); // a notebook has many players
    for (const range of this.ranges) all.delete(range);
    for (const range of (this.ranges = ranges)) all.add(range);
    CSS.highlights.set("ws-term", all);
  }

  #point(event) {
    const [target] = event.composedPath();
    const { clientX: x, clientY: y } = event;
    // A part of the player explains itself, with the terms that it is made of. A tooltip on a link
    // would stay, and cover the page that the link opens.
    const nodes = target.closest?.(`${UNREAD}, .explained, a`) ? [] : [...target.childNodes];
    const found = nodes.flatMap((node) => (node.nodeType === Node.TEXT_NODE ? this.#found(node) : []));
    for (const { term, range } of found) {
      for (const box of range.getClientRects()) {
        if (x < box.left || x > box.right || y < box.top || y > box.bottom) continue;
        return showTooltip(this, box, term.title, term.meaning);
      }
    }
    hideTooltip(this);
  }
}
