"""An estimate of where and when every cluster runs, from how long each is expected to take."""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass
class Schedule:
    group: NDArray[np.int64]  # the group of SMs that runs each cluster
    start: Floats
    end: Floats

    def clusters_of(self, group: int) -> list[int]:
        return np.flatnonzero(self.group == group).tolist()

    def busy_groups(self, cycles: Floats | float) -> Floats:
        """How many groups are at work at each of some moments."""
        return np.maximum(len(self._last_ends) - np.searchsorted(self._last_ends, cycles), 1.0)

    @cached_property
    def _last_ends(self) -> Floats:
        ends = np.zeros(self.group.max() + 1)
        np.maximum.at(ends, self.group, self.end)
        return np.sort(ends)


def list_schedule(durations: Floats, groups: int, occupancy: int) -> Schedule:
    """Give each cluster in turn to the first free place."""
    places = [(0.0, place) for place in range(groups * occupancy)]
    rows = []
    for duration in durations.tolist():
        start, place = places[0]
        end = start + duration
        heapq.heapreplace(places, (end, place))
        rows.append((place % groups, start, end))
    group, starts, ends = np.array(rows).T
    return Schedule(group.astype(np.int64), starts, ends)
