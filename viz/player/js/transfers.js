// Data on its way between the units of inside.js, drawn on a canvas over them.

import { labelMeaning } from "./units.js";

const TOKEN = 9; // pixels

/** Fit a canvas's pixels to its box, and return a context that counts in CSS pixels. */
export function fitted(canvas) {
  const [context, ratio] = [canvas.getContext("2d"), devicePixelRatio];
  canvas.width = Math.ceil(canvas.clientWidth * ratio);
  canvas.height = Math.ceil(canvas.clientHeight * ratio);
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  return context;
}

function along(points, progress) {
  const legs = points.slice(1).map(([x, y], i) => Math.hypot(x - points[i][0], y - points[i][1]));
  let [left, leg] = [progress * legs.reduce((a, b) => a + b), 0];
  while (leg < legs.length - 1 && left > legs[leg]) left -= legs[leg++];
  const share = left / (legs[leg] || 1);
  return [0, 1].map((i) => points[leg][i] + (points[leg + 1][i] - points[leg][i]) * share);
}

export class Transfers {
  constructor(inside) {
    this.inside = inside;
    this.canvas = document.createElement("canvas");
    this.canvas.className = "transfers";
    this.drawn = [];
  }

  /** The travelling data under the pointer, as a thing for selection.js. */
  thingAt({ clientX, clientY }) {
    if (!this.inside.inSight) return undefined;
    const { left, top } = this.canvas.getBoundingClientRect();
    const token = this.drawn.findLast(({ x, y, width, height }) =>
      Math.abs(clientX - left - x) <= width / 2 + 1 && Math.abs(clientY - top - y) <= height / 2 + 1);
    const told = token && this.#describe(token.sm, token.transfer);
    return told && { describe: () => told };
  }

  #describe(sm, { action, part, inward, name, far, by_peer }) {
    const { data, playhead } = this.inside.player;
    const slot = sm.parts[part];
    const byTma = [data.actions.TMA_LOAD, data.actions.TMA_STORE].includes(action);
    const isGlobal = byTma || !slot || action === data.actions.GLOBAL_LOAD;
    const other = isGlobal ? far : action === data.actions.MMA ? "the tensor core" : "the warps' registers";
    const ends = [other, slot?.name ?? "the warps' registers"];
    const [from, to] = inward ? ends : ends.reverse();
    const mover = byTma && (by_peer ? "The TMA of another SM in the cluster copies it." : "TMA copies it.");
    const ranges = slot?.track.valueAt(playhead.cycle).detail;
    const detail = [`It is on its way from ${from} to ${to}.`, mover].filter(Boolean).join(" ");
    return { title: ranges ? `${name}: ${ranges}` : name || "Data", detail, about: labelMeaning(name, ranges) };
  }

  restyle(theme) {
    this.theme = theme;
    this.context = fitted(this.canvas);
    this.em = parseFloat(getComputedStyle(this.canvas).fontSize);
    this.boxes = new Map();
  }

  /** Where an element is on the canvas. Asking the browser at every frame would be slow. */
  #box(element) {
    if (!this.boxes.has(element)) {
      const [origin, box] = [this.canvas, element].map((each) => each.getBoundingClientRect());
      const [left, top] = [box.left - origin.left, box.top - origin.top];
      const [right, bottom] = [left + box.width, top + box.height];
      this.boxes.set(element, { left, right, bottom, x: (left + right) / 2, y: (top + bottom) / 2 });
    }
    return this.boxes.get(element);
  }

  /** The path to the transfer's part, between the units; its colour; and whether it is named. */
  #route(sm, transfer) {
    const { actions } = this.inside.player.data;
    const [hbm, l2, warps] = [this.inside.hbm, this.inside.l2, sm.warps].map((e) => this.#box(e));
    const source = { HBM: hbm.x, L2: l2.x }[transfer.far] ?? this.#box(sm.root).left;
    const under = warps.bottom + 0.45 * this.em;
    const part = sm.parts[transfer.part];
    if (!part) return [[[source, under], [warps.x, under], [warps.x, warps.bottom]], "compute"];

    const own = this.#box(part.element);
    const unit = this.#box(part.tmem ? sm.tmem : sm.shared);
    if (transfer.action === actions.TMA_LOAD || transfer.action === actions.TMA_STORE) {
      const y = own.y + (transfer.part % 2 ? 0.65 : -0.65) * this.em; // neighbours pass each other
      return [[[source, y], [unit.left - 1.6 * this.em, y]], "tma", true];
    }
    if (transfer.action === actions.GLOBAL_LOAD) return [[[source, own.y], [unit.left, own.y]], "compute"];
    if (transfer.action === actions.MMA && sm.core) {
      const core = this.#box(sm.core);
      const [from, to] = part.tmem ? [core.right, unit.left] : [core.left, unit.right];
      return [[[from, own.y], [to, own.y]], "tensor"];
    }
    if (part.tmem) return [[[warps.left, own.y], [unit.right, own.y]], "tmem"];
    const path = [[warps.x, warps.bottom], [warps.x, under], [own.x, under], [own.x, unit.bottom]];
    return [path, "shared"];
  }

  draw(cycle) {
    const { context, canvas, inside, em } = this;
    const { colours, selection } = inside.player;
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.font = `600 ${0.88 * em}px ${this.theme.font}`;
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineWidth: 2 });
    const tokens = [];
    for (const sm of inside.sms) {
      for (const { value, progress } of sm.transfers.at(cycle)) {
        const [points, colour, named] = this.#route(sm, value);
        const lit = !selection.chosen || (sm.parts[value.part]?.element ?? sm.warps).classList.contains("lit");
        context.globalAlpha = lit ? 0.6 : 0.12;
        context.strokeStyle = colours[colour];
        context.beginPath();
        for (const point of points) context.lineTo(...point);
        context.stroke();
        const at = along(points, value.inward ? progress : 1 - progress);
        tokens.push({ sm, transfer: value, at, lit, colour, name: named ? value.name : "" });
      }
    }
    const drawn = (this.drawn = []);
    for (const { sm, transfer, at: [middle, y], lit, colour, name } of tokens) {
      const [width, height] = name ? [context.measureText(name).width + 10, 1.25 * em] : [TOKEN, TOKEN];
      const x = Math.max(middle, width / 2 + 1); // a long name would stick out of HBM's side
      // Copies that travel together would cover each other's names, so the first stands for them.
      const covers = (o) => o.name && Math.abs(o.x - x) < (o.width + width) / 2 && Math.abs(o.y - y) < height - 2;
      if (name && drawn.some(covers)) continue;
      drawn.push({ sm, transfer, name, x, y, width, height });
      context.globalAlpha = lit ? 1 : 0.55;
      // A copy that another SM's TMA makes is hollow, since this SM's lane does not have it.
      const { paper, ink, fills } = this.theme;
      context.fillStyle = transfer.by_peer ? paper : colours[colour];
      context.strokeStyle = transfer.by_peer ? colours[colour] : paper;
      context.beginPath();
      context.roundRect(x - width / 2, y - height / 2, width, height, 3);
      context.stroke();
      context.fill();
      context.fillStyle = transfer.by_peer ? ink : fills[0].text;
      context.fillText(name, x, y + 0.5);
    }
  }
}
