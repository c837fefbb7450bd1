"""Choosing the cycles to show, and playing them."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from warpsight.scenes.shapes import Shape, between
from warpsight.scenes.storyboard import Beat, Source
from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.analysis.state.track import Track
from warpsight.sim.tables import Action, Table

Value = TypeVar("Value")
EXPOSURE = 0.25  # seconds of video over which a state is averaged, so that nothing flickers


class Window(NamedTuple):
    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


class Moment(NamedTuple):
    cycle: float
    blur: float = 1  # the cycles up to this one that the picture averages
    focus: float = 0  # how far that average has faded into this cycle alone

    def recent(self, track: Track[Value]) -> list[tuple[Value, float]]:
        """The values that held, each with its share of the picture."""

        def over(cycles: float) -> Table:
            end = self.cycle + 1
            overlap = np.minimum(track.end, end) - np.maximum(track.start, end - cycles)
            return np.asarray(overlap.clip(0) / cycles)

        shares = (1 - self.focus) * over(self.blur) + self.focus * over(1)
        return [(track.values[i], shares[i]) for i in np.flatnonzero(shares)]

    def share(self, track: Track[Value], wanted: Callable[[Value], bool] = lambda _: True) -> float:
        return min(float(sum(share for value, share in self.recent(track) if wanted(value))), 1)


def playing(
    caption: str,
    draw: Callable[[Moment], list[Shape]],
    cycles: Window,
    seconds: float,
    source: Source,
    poster: bool = False,
) -> Beat:
    exposure = min(EXPOSURE / seconds, 0.25)  # as a share of the beat

    def picture(progress: float) -> list[Shape]:
        # It rests sharp at both ends. A blur that shrank on the way there would flash short gaps.
        played = min(max((progress - exposure) / (1 - 2 * exposure), 0), 1)
        focus = max(1 - min(progress, 1 - progress) / exposure, 0)
        return draw(Moment(between(*cycles, played), max(cycles.length * exposure, 1), focus))

    return Beat(caption, picture, source, motion=seconds, poster=poster)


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
