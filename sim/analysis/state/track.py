"""Values that hold for a while. Everything that an animation shows is one of these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from warpsight.sim.tables import NONE, Table

Value = TypeVar("Value")
FOR_EVER = 2**52  # later than any run ends, and still exact in JavaScript


@dataclass(frozen=True)
class Track(Generic[Value]):
    """Intervals in order of start. Each holds its value from `start` until just before `end`."""

    start: Table
    end: Table
    values: list[Value]

    def at(self, cycle: float) -> list[Value]:
        """The values that hold at `cycle`, the oldest first."""
        return [self.values[i] for i in np.flatnonzero((self.start <= cycle) & (cycle < self.end))]


def intervals(rows: Iterable[tuple[int, int, Value]]) -> Track[Value]:
    """A track of (start, end, value), which may overlap. Those with no length are dropped."""
    kept = sorted((row for row in rows if row[1] > row[0]), key=lambda row: row[0])
    start, end = (np.array([row[i] for row in kept], np.int64) for i in (0, 1))
    return Track(start, end, [row[2] for row in kept])


def steps(changes: Sequence[tuple[int, Value]]) -> Track[Value]:
    """A track in which each (cycle, value) holds until the next, in the order given."""
    last_at = dict(changes)  # of changes at one cycle, only the last is ever seen
    times: list[int] = []
    values: list[Value] = []
    for time, value in last_at.items():
        if not values or value != values[-1]:
            times.append(time)
            values.append(value)
    edges = np.array([*times, FOR_EVER], np.int64)
    return Track(edges[:-1], edges[1:], values)


def longest_at(start: Table, end: Table, times: Table) -> Table:
    """At each time, of the intervals that hold, the one that ends last, or NONE.

    The intervals are in order of start. js/track.js chooses alike.
    """
    if not len(start):
        return np.full(len(times), NONE)
    reach = np.maximum.accumulate(end)
    longest = np.maximum.accumulate(np.where(end == reach, np.arange(len(reach)), 0))
    begun = np.searchsorted(start, times, side="right") - 1
    return np.where((begun >= 0) & (times < reach[begun]), longest[begun], NONE)
