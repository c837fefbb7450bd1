"""Choosing the cycles to show."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.tables import Action, Table


class Window(NamedTuple):
    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


def covered(start: Table, end: Table, until: Table | float) -> Table:
    """The cycles before `until` that lie in any of these intervals, which are in order of start."""
    if not len(start):
        return np.zeros_like(until, float)
    reach = np.maximum.accumulate(end)
    begin = np.maximum(start, np.append(start[0], reach[:-1]))
    total = np.cumsum(reach - begin)
    times = np.stack([begin, reach], 1).ravel()
    so_far = np.stack([np.append(0, total[:-1]), total], 1).ravel()
    return np.asarray(np.interp(until, times, so_far))


def busy_share(state: SmState, window: Window) -> float:
    """Of the tensor core."""
    first, last = covered(state.products.start, state.products.end, np.array(window))
    return float((last - first) / max(window.length, 1))


def stage_time(state: SmState) -> float:
    """The usual cycles from one stage's load to the next's, in the buffer that is filled most."""
    laps: dict[str, list[Table]] = {}
    for part, track in zip(state.parts, state.contents, strict=True):
        if any(access.action == Action.TMA_LOAD for access in part.accesses):
            states = np.array([content.state for content in track.values])
            freed = track.start[1:][(states[1:] == "filling") & (states[:-1] != "filling")]
            laps.setdefault(part.buffer, []).append(np.diff(freed))
    slots = max(laps.values(), key=lambda slots: sum(map(len, slots)), default=[])
    if not any(map(len, slots)):  # nothing is filled twice
        return float(state.products.end.max() - state.products.start[0])
    return float(np.median(np.concatenate(slots))) / len(slots)


def typical_window(state: SmState, length: float) -> Window:
    """Of the stretches that start at an MMA, the one whose tensor core is as busy as the median."""
    products = state.products
    starts = products.start[products.start + length <= products.end.max()]
    if not len(starts):
        return Window(0, float(state.transfers.end.max(initial=products.end.max())))
    before, after = (covered(products.start, products.end, starts + by) for by in (0, length))
    start = float(starts[np.argsort(after - before, kind="stable")[len(starts) // 2]])
    return Window(start, start + length)
