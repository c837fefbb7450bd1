"""Which lanes of a CTA's warps take a branch, and what it costs when they disagree."""

from collections.abc import Callable
from typing import NamedTuple

from warpsight.sim.engine.lanes import Value, from_lanes, true_lanes

WARP = 32
CTA_SIZES = (32, 48, 64, 96, 128, 200, 256)
CONDITIONS: dict[str, Callable[[Value], Value]] = {
    "even": lambda thread: thread % 2 < 1,
    "first-48": lambda thread: thread < 48,
    "first-64": lambda thread: thread < 64,
}


class Split(NamedTuple):
    """One warp's lanes on each side of the branch, as masks."""

    taken: int
    skipped: int

    @property
    def passes(self) -> int:
        """A warp runs each side that has a lane, one after the other."""
        return bool(self.taken) + bool(self.skipped)


def split_warps(threads: int, condition: str) -> list[Split]:
    splits = []
    for first in range(0, threads, WARP):
        thread = from_lanes(range(first, first + WARP))
        present, holds = true_lanes(thread < threads), true_lanes(CONDITIONS[condition](thread))
        splits.append(Split(present & holds, present & ~holds))
    return splits


def lane_use(splits: list[Split]) -> float:
    """The share of issued lanes that do work, if both sides are as long."""
    working = sum((split.taken | split.skipped).bit_count() for split in splits)
    return working / (WARP * sum(split.passes for split in splits))
