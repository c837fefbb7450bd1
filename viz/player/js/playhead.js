// The moment that every view shows. It sends "change" whenever it moves, starts or stops.

import { clamp } from "./dom.js";

const GLIDE = 1200; // milliseconds
const LONGEST_FRAME = 0.25; // seconds; a tab that was hidden goes on from where it was

export class Playhead extends EventTarget {
  constructor(cycles, speed) {
    super();
    Object.assign(this, { cycles, speed, cycle: 0, playing: false });
  }

  seek(cycle) {
    this.cycle = clamp(cycle, 0, this.cycles);
    this.dispatchEvent(new Event("change"));
  }

  /** Stop at a whole cycle, so that a link names exactly what is shown. */
  pause(cycle = this.cycle) {
    this.playing = false;
    cancelAnimationFrame(this.frame);
    this.seek(Math.floor(cycle));
  }

  play() {
    if (this.playing) return;
    cancelAnimationFrame(this.frame); // of a glide
    this.playing = true;
    if (this.cycle >= this.cycles) this.cycle = 0;
    let before;
    const step = (now) => {
      const seconds = Math.min((now - (before ?? now)) / 1000, LONGEST_FRAME);
      before = now;
      this.frame = requestAnimationFrame(step);
      const cycle = this.cycle + seconds * this.speed;
      if (cycle < this.cycles) this.seek(cycle);
      else this.pause(this.cycles);
    };
    this.frame = requestAnimationFrame(step);
  }

  /** Move to `cycle` smoothly, however far it is, and stop there. */
  glide(cycle) {
    if (matchMedia("(prefers-reduced-motion)").matches) return this.pause(cycle);
    this.pause();
    const [from, began] = [this.cycle, performance.now()];
    const step = () => {
      const share = (performance.now() - began) / GLIDE;
      if (share >= 1) return this.pause(cycle);
      this.frame = requestAnimationFrame(step);
      this.seek(from + (cycle - from) * share);
    };
    step();
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  /** In cycles a second. At its fastest, the whole run takes two seconds. */
  setSpeed(speed) {
    this.speed = clamp(speed, 10, Math.max(this.cycles / 2, this.speed));
    this.seek(this.cycle);
  }
}
