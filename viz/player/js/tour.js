// The tour of sim/analysis/state/tour.py: a card for each stop, and a glide from one to the next.

import { button } from "./dom.js";

export class Tour {
  constructor(player) {
    Object.assign(this, { player, stops: player.data.tour });
  }

  get running() {
    return this.player.selection.chosen?.kind === "tour";
  }

  /** Go on (1) or back (-1). Past the last stop, the run plays on. */
  step(step) {
    const { playhead, selection } = this.player;
    if (this.at + step < this.stops.length) return this.goTo(Math.max(this.at + step, 0));
    selection.choose(null);
    playhead.play();
  }

  goTo(number) {
    const { player, stops } = this;
    const { cycle, title, text, units, parts, barrier } = stops[(this.at = number)];
    const [sm] = player.inside.sms;
    const related = [
      ...units.map((name) => player.inside[name] ?? sm[name]),
      ...parts.map((part) => sm.parts[part].element),
      ...sm.chips.filter((chip) => chip.name === barrier).map((chip) => chip.element),
    ];
    const isLast = number === stops.length - 1;
    const back = button("tool", "Previous stop (←)", () => this.step(-1), "Back");
    const next = button("tool.primary", "Next stop (→)", () => this.step(1), isLast ? "Finish" : "Next");
    const skip = button("tool", "Skip the tour (Esc)", () => player.selection.choose(null), "Skip");
    back.disabled = number === 0;
    const told = { title: `${number + 1} of ${stops.length}: ${title}`, detail: text, related };
    player.showView("inside");
    player.selection.choose({ kind: "tour", describe: () => ({ ...told, actions: [back, next, skip] }) });
    next.focus({ preventScroll: true });
    if (number === 0) player.playhead.pause(cycle);
    else player.playhead.glide(cycle);
  }
}
