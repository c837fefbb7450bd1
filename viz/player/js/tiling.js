// The tiling: each tensor with its tiles in flight, and the GPU's SMs taking the output's tiles.

import { el, whole, write } from "./dom.js";
import { fitted } from "./transfers.js";

const COLOURS = { filling: "tma", full: "shared", reading: "tensor", running: "tensor", done: "sync" };
const LEGEND = {
  filling: "loading",
  full: "in shared memory",
  reading: "at work",
  done: "done, shaded by wave",
};
const ABOUT_CELL = "Each square is one SM of the GPU. Its number counts the tiles that it has taken, and it fills as it works.";
const ORDER = ["skipped", "done", "running", "filling", "full", "reading"]; // from the bottom up

export class TilingView {
  constructor(player) {
    this.player = player;
    this.turns = player.track(player.data.turns);
    this.own = new Set(player.data.sms.map(({ sm }) => sm));
    this.cells = Array.from({ length: player.data.smCount }, (_, sm) => this.#cell(sm));
    this.sheets = player.data.sheets.map((sheet) => this.#sheet(sheet));
    this.count = el("span.about");
    const figure = (name, about, body) =>
      el("figure", el("figcaption", el("b", name), about), body);
    const grid = el("div.cells", ...this.cells.map((cell) => cell.element));
    grid.style.setProperty("--across", Math.ceil(Math.sqrt(this.cells.length)));
    const figures = this.sheets.map(({ name, about, canvas }) =>
      figure(name, el("span.about", about), el("div.sheet", canvas)));
    figures.push(figure("SMs", this.count, grid));

    const entry = (colour, text) => {
      const swatch = el("span.swatch");
      swatch.style.background = `var(--${colour})`;
      return el("span", swatch, text);
    };
    const legend = el("div.legend", ...Object.entries(LEGEND).map(([s, t]) => entry(COLOURS[s], t)));
    legend.append(entry("waiting", "idle SM"));
    const steals = this.turns.rows.some((row) => row[this.turns.fields.indexOf("stolen")]);
    const note = [
      "An SM's number counts its tiles, and the outlined SMs are those shown inside.",
      steals && "A dot marks a tile taken through cluster launch control.",
      player.items.origin === "simulated" && "Times on SMs that were not followed are estimates.",
    ];
    const figuresBox = el("div.figures", ...figures);
    figuresBox.dataset.count = figures.length;
    this.root = el("section.tiling", figuresBox, legend, el("p.note", note.filter(Boolean).join(" ")));
  }

  #cell(sm) {
    const element = el(this.own.has(sm) ? "div.cell.own" : "div.cell");
    const thing = this.player.selection.offer(element, `SM ${sm}`, (cycle) => {
      const now = this.turns.at(cycle).filter(({ value }) => value.sm === sm);
      const words = now.map(({ value: { block, tile, stolen } }) =>
        [`block ${block}`, tile, stolen && "taken through CLC"].filter(Boolean).join(", "));
      return { title: `SM ${sm}: ${now.length ? "at work" : "idle"}`, detail: words.join(" · "), about: ABOUT_CELL };
    });
    element.tabIndex = this.own.has(sm) ? 0 : -1; // or Tab would have to pass every SM
    return Object.assign(thing, { sm });
  }

  #sheet(data) {
    const sheet = { ...data, track: this.player.track(data.patches), canvas: el("canvas") };
    this.player.selection.explain(sheet.canvas, () => ({
      title: `${data.name}: ${data.about}`,
      about: `The square stands for all of ${data.name}, and each patch is one tile. Click a tile to light its SM's work.`,
    }));
    sheet.canvas.addEventListener("click", (event) => {
      const row = (event.offsetY / sheet.height) * sheet.rows;
      const column = (event.offsetX / sheet.width) * sheet.columns;
      const hit = sheet.track.at(this.player.playhead.cycle).find(({ value: { box } }) =>
        box[0] <= row && row < box[1] && box[2] <= column && column < box[3]);
      event.stopPropagation();
      this.player.selection.choose(this.cells[hit?.value.sm] ?? null);
    });
    return sheet;
  }

  restyle(theme) {
    this.theme = theme;
    this.inSight = this.root.offsetWidth > 0;
    for (const sheet of this.inSight ? this.sheets : []) {
      sheet.context = fitted(sheet.canvas);
      [sheet.width, sheet.height] = [sheet.canvas.clientWidth, sheet.canvas.clientHeight];
      sheet.drawn = null;
    }
  }

  sentence(cycle) {
    const busy = new Set(this.turns.at(cycle).map(({ value }) => value.sm)).size;
    return { text: `${whole(busy)} of ${whole(this.cells.length)} SMs are at work.` };
  }

  show(cycle) {
    const now = new Map(this.turns.at(cycle).map((turn) => [turn.value.sm, turn]));
    write(this.count, `${now.size} of ${this.cells.length} at work`);
    for (const cell of this.cells) {
      const turn = now.get(cell.sm);
      // In tenths, so that few of the cells change in any one frame.
      const look = turn ? `${turn.value.turn} ${Math.floor(turn.progress * 10)}` : "";
      if (look === cell.look) continue;
      cell.look = look;
      write(cell.element, turn ? String(turn.value.turn + 1) : "");
      cell.element.dataset.colour = turn ? "" : "waiting";
      cell.element.classList.toggle("stolen", Boolean(turn?.value.stolen));
      cell.element.style.setProperty("--done", `${Math.floor((turn?.progress ?? 0) * 10) * 10}%`);
    }
    for (const sheet of this.sheets) this.#draw(sheet, cycle);
  }

  #draw(sheet, cycle) {
    const { context, width, height } = sheet;
    const [{ colours }, selected] = [this.player, this.player.selection.chosen];
    const patches = sheet.track.at(cycle).map(({ value }) => value);
    const same = sheet.drawn?.length === patches.length && sheet.selected === selected;
    if (same && patches.every((patch, i) => patch === sheet.drawn[i])) return;
    Object.assign(sheet, { drawn: patches, selected });

    const [across, down] = [width / sheet.columns, height / sheet.rows];
    const rectangle = ([top, bottom, left, right]) => {
      const sides = [(right - left) * across, (bottom - top) * down];
      // A gap between neighbours where there is room for one, and never less than a pixel.
      return [left * across, top * down, ...sides.map((s) => (s > 4 ? s - 1 : Math.max(s, 1)))];
    };
    context.clearRect(0, 0, width, height);
    context.fillStyle = this.theme.rule;
    for (let at = sheet.ruled; sheet.ruled * across > 4 && at < sheet.columns; at += sheet.ruled) {
      context.fillRect(at * across - 1, 0, 1, height);
      context.fillRect(0, at * down - 1, width, 1);
    }
    const byState = Map.groupBy(patches, (patch) => patch.state);
    for (const state of ORDER) {
      for (const { box, sm, turn } of byState.get(state) ?? []) {
        const dimmed = selected?.sm !== undefined && selected.sm !== sm ? 0.2 : 1;
        const [x, y, ...sides] = rectangle(box);
        context.fillStyle = state === "skipped" ? this.theme.rule : colours[COLOURS[state]];
        if (["filling", "full", "reading"].includes(state)) {
          context.globalAlpha = 0.07 * dimmed; // the rows that this tile is a part of
          context.fillRect(0, y, width, sides[1]);
        }
        context.globalAlpha = (state === "done" ? (turn % 2 ? 0.45 : 0.85) : 1) * dimmed;
        context.fillRect(x, y, ...sides);
      }
    }
    context.globalAlpha = 1;
    context.strokeStyle = context.fillStyle = this.theme.ink;
    context.lineWidth = 1.5;
    for (const { box, sm } of byState.get("running") ?? []) {
      if (this.own.has(sm)) context.strokeRect(...rectangle(box));
    }
    if (byState.has("skipped")) {
      Object.assign(context, { font: `13px ${this.theme.font}`, textAlign: "right" });
      context.fillText("skipped: causal", width - 10, 22);
    }
  }
}
