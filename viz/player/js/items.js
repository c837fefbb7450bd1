// The lanes, tracks and items that viz/player/timeline_data.py describes, and searches over them.

export const NONE = -1;

export class Items {
  constructor({ header, columns }) {
    Object.assign(this, header, columns);
    this.lanes = header.lanes.map((lane) => ({ ...lane, tracks: [] }));
    let first = 0;
    this.tracks = header.tracks.map(({ lane, count, ...names }) => {
      const track = { ...names, lane: this.lanes[lane], first, last: first + count };
      track.lane?.tracks.push(track);
      first += count;
      return track;
    });
  }

  /** The first item of `track` that ends at or after `cycle`, or `track.last`. */
  search(track, cycle) {
    let [low, high] = [track.first, track.last];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.end[middle] < cycle) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Call `visit(item)` for each item of `track` that touches the cycles `from` to `to`. */
  each(track, from, to, visit) {
    for (let i = this.search(track, from); i < track.last && this.start[i] <= to; i++) visit(i);
  }

  trackOf(item) {
    return this.tracks.find((track) => item < track.last);
  }

  isWait(item) {
    return this.palette[this.colour[item]].hatched;
  }

  /** A wait that never ends is drawn on past the run's last cycle. */
  isStuck(item) {
    return this.cycles > this.lastCycle && this.end[item] > this.lastCycle;
  }

  /** The item of a row of the Run's spans, or NONE. */
  itemOfSpan(span) {
    for (const { lane, first, last } of this.tracks) {
      const at = lane?.table === "spans" ? this.row.subarray(first, last).indexOf(span) : -1;
      if (at >= 0) return first + at;
    }
    return NONE;
  }

  /** What led to `item`, earliest first: the warp that acted, then the operation that it issued. */
  causes(item) {
    return [this.bySpan[item], this.byOp[item]].filter((cause) => cause !== NONE);
  }

  /** The wait after (`step` 1) or before (-1) `item` in its track, or NONE. */
  nextWait(item, step) {
    const { first, last } = this.trackOf(item);
    for (let i = item + step; first <= i && i < last; i += step) if (this.isWait(i)) return i;
    return NONE;
  }
}
