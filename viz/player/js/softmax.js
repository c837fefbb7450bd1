// Online softmax, played block by block. viz/player/softmax_data.py computes every number.

import { address } from "./address.js";
import { button, clamp, el } from "./dom.js";
import { chart } from "./softmax-chart.js";

const BLOCK_MS = 1100;
const RULES = ["Classic", "Conditional"];

const fixed = (value) => value.toFixed(2).replace("-", "−");
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const short = (value) => (value === null ? "∞" : threeDigits.format(value).replace("-", "−"));
const pair = (values, divisor = 1) =>
  values.map((value) => short(value === null ? null : value / divisor)).join(", ");

class Player {
  constructor(parent) {
    this.block = 0;
    this.toggle = button("tool.play", "Play or pause", () => this.play(!this.timer));
    this.scrubber = Object.assign(el("input"), { type: "range", min: 0, ariaLabel: "Block" });
    this.scrubber.addEventListener("input", () => this.go(this.scrubber.valueAsNumber));
    this.position = el("span.position");
    this.sentence = el("p.sentence");
    this.picture = el("div.picture");
    this.table = el("table");
    const back = button("tool", "Previous block", () => this.go(this.block - 1), "‹");
    const forward = button("tool", "Next block", () => this.go(this.block + 1), "›");
    this.root = el(
      "div.softmax",
      el("div.toolbar", this.toggle, back, forward, this.scrubber, this.position),
      this.sentence,
      el("div.body", this.picture, this.table),
    );
    this.picture.addEventListener("click", ({ target: { dataset } }) => {
      if (dataset.warp) this.warp = Number(dataset.warp);
      this.go(Number(dataset.block ?? this.block));
    });
    this.root.addEventListener("keydown", (event) => {
      const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.warp = clamp(this.warp + step, 0, this.data.rows.length - 1);
      this.draw();
    });
    parent.append(this.root);
  }

  load(data) {
    // A new threshold keeps the place. New inputs start again, on their most telling row.
    const sameInputs = String(this.data?.rows[0].exact) === String(data.rows[0].exact);
    this.data = data;
    this.scrubber.max = this.last = data.rules[0].votes.length - 1;
    for (const [name, { light, dark }] of Object.entries(data.palette)) {
      this.root.style.setProperty(`--${name}`, `light-dark(${light}, ${dark})`);
    }
    if (sameInputs) return this.draw();
    [this.warp, this.block] = [data.firstWarp, 0];
    this.play(!matchMedia("(prefers-reduced-motion)").matches);
  }

  /** Keep the block, numbered as on the screen, and the warp in the address. Returns what ends that. */
  keep() {
    return address.keep("softmax", {
      state: () => ({ step: `${this.block + 1},${this.warp}`, play: Boolean(this.timer) || null }),
      restore: ({ step, play }) => {
        const [block, warp] = String(step).split(",").map((text) => parseInt(text));
        if (Number.isNaN(block)) return;
        if (Number.isInteger(warp)) this.warp = clamp(warp, 0, this.data.rows.length - 1);
        this.go(block - 1);
        if (play) this.play(true);
      },
    });
  }

  play(on) {
    clearInterval(this.timer);
    if (on && this.block === this.last) this.block = 0;
    const next = () => (++this.block === this.last ? this.play(false) : this.draw());
    this.timer = on ? setInterval(next, BLOCK_MS) : null;
    this.draw();
  }

  go(block) {
    this.block = clamp(block, 0, this.last);
    this.play(false);
  }

  draw() {
    const { data, block, warp } = this;
    address.changed();
    this.toggle.textContent = this.timer ? "Pause" : "Play";
    this.scrubber.value = block;
    this.position.textContent = `Block ${block + 1} of ${this.last + 1}`;
    this.sentence.textContent = sentence(data, data.rows[warp], block);
    this.picture.replaceChildren(chart(data, warp, block));
    this.table.replaceChildren(...tableRows(data, data.rows[warp], block));
  }
}

function sentence({ threshold }, row, block) {
  const highest = Math.max(...row.scores[block]);
  if (block === 0) return `The first block sets the reference to its highest score, ${fixed(highest)}.`;
  const [classic, conditional] = row.rules.map((states) => states[block].factor < 1);
  const above = fixed(highest - row.rules[1][block - 1].reference);
  if (conditional) return `A score is ${above} above the reference, past the threshold of ${threshold}: both rules rescale.`;
  if (classic) return `A new maximum, so the classic rule rescales. It is only ${above} above the conditional reference, which stays.`;
  return `The highest score, ${fixed(highest)}, is no new maximum. Both rules only add to the sum and to O.`;
}

function tableRows({ rules }, row, block) {
  const states = row.rules.map((each) => each[block]);
  const line = (name, cells, style = "") => el(`tr${style}`, el("th", name), ...cells);
  const each = (items, text) => items.map((item) => el("td", text(item)));
  const both = (text) => [Object.assign(el("td", text), { colSpan: 2 })];
  const heads = RULES.map((name) => el(`td.${name.toLowerCase()}`, name));
  const factors = states.map(({ factor }) =>
    el(factor < 1 ? "td.rescaled" : "td", factor < 1e-3 ? factor.toExponential(1) : short(factor)));
  const counts = rules.map(({ votes }) => votes.slice(0, block + 1).flat().filter(Boolean).length);
  return [
    line(`Row ${row.number}`, heads, ".head"),
    line("Reference", each(states, ({ reference }) => fixed(reference)), ".reference"),
    line("Rescale factor", factors),
    line("Sum", each(states, ({ total }) => short(total)), ".sum"),
    line("O, first two", each(states, ({ output }) => pair(output))),
    line("O / sum", each(states, ({ output, total }) => pair(output, total))),
    line("Exact, at the end", both(pair(row.exact))),
    line("All rows", each(RULES, () => ""), ".head"),
    line("Warp rescales", each(counts, String), ".count"),
    line("Saved so far", [el("td"), el("td", String(counts[0] - counts[1]))], ".saved"),
    line("Error at the end", each(rules, ({ error }) => error?.toExponential(1) ?? "fp16 overflows"), ".error"),
  ];
}

const mounted = new WeakMap();

export default function mount({ data, parentElement }) {
  if (!mounted.has(parentElement)) mounted.set(parentElement, new Player(parentElement));
  const player = mounted.get(parentElement);
  player.load(data);
  player.release ??= player.keep();
  return () => {
    player.release();
    clearInterval(player.timer);
    player.root.remove();
    mounted.delete(parentElement);
  };
}
