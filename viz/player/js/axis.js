// The range of cycles on screen. Views that are given the same Axis zoom and pan together.

import { clamp } from "./dom.js";

const NARROWEST = 16; // cycles

export class Axis extends EventTarget {
  constructor(cycles) {
    super();
    this.cycles = Math.max(cycles, NARROWEST);
    this.from = 0;
    this.to = this.cycles;
  }

  get length() {
    return this.to - this.from;
  }

  /** Show `length` cycles from `from`, or the nearest range that lies within the run. */
  show(from, length) {
    length = clamp(length, NARROWEST, this.cycles);
    this.from = clamp(from, 0, this.cycles - length);
    this.to = this.from + length;
    this.dispatchEvent(new Event("change"));
  }

  /** Magnify by `factor`, keeping still the point that is `share` of the way across. */
  zoom(factor, share = 0.5) {
    const length = clamp(this.length / factor, NARROWEST, this.cycles);
    this.show(this.from + (this.length - length) * share, length);
  }

  pan(share) {
    this.show(this.from + this.length * share, this.length);
  }

  reset() {
    this.show(0, this.cycles);
  }

  /** Round numbers of cycles in view, at most about `count` of them. */
  ticks(count) {
    const least = Math.max(1, this.length / count);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= least);
    const ticks = [];
    for (let tick = Math.ceil(this.from / step) * step; tick <= this.to; tick += step) {
      ticks.push(tick);
    }
    return ticks;
  }
}
