// Looking up the tracks of sim/analysis/state, which viz/player/machine_data.py packs.

export class Track {
  constructor({ first, last, fields, values }, columns) {
    for (const name of ["start", "end", "value"]) this[name] = columns[name].subarray(first, last);
    this.fields = fields;
    this.rows = values;
    this.objects = [];
    // The latest end so far, which says how far back an interval may still hold.
    let reach = -1;
    this.reach = Float64Array.from(this.end, (end) => (reach = Math.max(reach, end)));
  }

  /** How many intervals have begun by `cycle`. */
  begun(cycle) {
    let [low, high] = [0, this.start.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.start[middle] <= cycle) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** `{value, progress, end}` of each interval that holds at `cycle`, the oldest first. */
  at(cycle) {
    const found = [];
    for (let i = this.begun(cycle) - 1; i >= 0 && this.reach[i] > cycle; i--) {
      if (this.end[i] <= cycle) continue;
      const progress = (cycle - this.start[i]) / (this.end[i] - this.start[i]);
      found.push({ value: this.#decoded(this.value[i]), progress, end: this.end[i] });
    }
    return found.reverse();
  }

  /** The one of those that ends last, as state/track.py chooses it. */
  longestAt(cycle) {
    return this.at(cycle).reduce((best, each) => (best?.end > each.end ? best : each), undefined);
  }

  /** For a track that holds one value at a time. */
  valueAt(cycle) {
    return this.at(cycle)[0]?.value;
  }

  /** The nearest start after (`step` 1) or before (-1) the whole number `cycle`, if any. */
  nextStart(cycle, step) {
    return this.start[step > 0 ? this.begun(cycle) : this.begun(cycle - 1) - 1];
  }

  /** Equal values are one object, so a view can tell cheaply that nothing has changed. */
  #decoded(number) {
    const row = this.rows[number];
    if (!this.fields) return row;
    return (this.objects[number] ??= Object.fromEntries(this.fields.map((f, i) => [f, row[i]])));
  }
}
