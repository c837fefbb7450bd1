"""Each use of a stage of a ring: when its tiles are asked for, land, and are multiplied."""

from collections import Counter, defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action


class Copy(NamedTuple):
    """One tile on its way. Its row and column count tiles, of which its tensor has `shape`."""

    tensor: str
    row: int
    column: int
    shape: tuple[int, int]
    asked: float
    landed: float


class Fill(NamedTuple):
    stage: int
    copies: tuple[Copy, ...]
    begun: float  # when its first reader starts
    done: float

    @property
    def asked(self) -> float:
        return min(copy.asked for copy in self.copies)

    @property
    def landed(self) -> float:
        return max(copy.landed for copy in self.copies)


def fills_of(run: Run, state: SmState) -> list[Fill]:
    """Of the ring that is loaded most often, in order. A stage is what reports to one barrier."""
    issue, free, barrier = (run.ops[name].tolist() for name in ("issue", "free", "barrier"))
    copies: dict[tuple[int, int], list[Copy]] = defaultdict(list)  # by barrier and lap
    reads: dict[tuple[int, int], list[int]] = defaultdict(list)
    for part in state.parts:
        laps, use = Counter[int](), None
        accesses = zip(part.accesses, state.held[part], strict=True)
        for action, group in groupby(accesses, lambda each: each[0].action):
            own, held = zip(*group, strict=True)
            if action == Action.TMA_LOAD and (row := barrier[own[0].op]) != NONE:
                laps[row] += 1
                use, times = (row, laps[row]), (issue[own[0].op], max(a.end for a in own))
                tile = held[0].tile
                place = _place(tile.shape, tile.low, tile.high) if tile else (0, 0, (1, 1))
                copies[use].append(Copy(tile.tensor if tile else "", *place, *times))
            elif own[0].writes:  # the slot is borrowed for something else
                use = None
            elif use:
                reads[use] += [
                    own[0].start,
                    free[own[-1].op] if own[-1].op != NONE else own[-1].end,
                ]
    names = {row: run.barrier_name(row, with_slot=False) for row, _ in reads}
    ring = Counter(names[row] for row, _ in reads).most_common(1)
    uses = [use for use in reads if names[use[0]] == ring[0][0]]
    address = run.barriers["address"].tolist()
    stages = sorted({address[row] for row, _ in uses})
    fills = (
        Fill(stages.index(address[use[0]]), tuple(copies[use]), min(reads[use]), max(reads[use]))
        for use in uses
    )
    return sorted(fills, key=lambda fill: fill.asked)


def _place(
    shape: tuple[int, ...], low: tuple[int, ...], high: tuple[int, ...]
) -> tuple[int, int, tuple[int, int]]:
    """Columns run along the last dimension, and rows along the tile's longest other one."""
    sides = np.subtract(high, low)
    axis = int(np.argmax(sides[:-1])) if len(sides) > 1 else 0
    place, count = (np.array(low) // sides).tolist(), (-(-np.array(shape) // sides)).tolist()
    return place[axis], place[-1], (count[axis], count[-1])


def round_trip(fills: list[Fill], fill: Fill) -> float:
    """The cycles until the same stage is asked for again, or is done if it never is."""
    later = (each.asked for each in fills if each.stage == fill.stage and each.asked > fill.asked)
    return next(later, fill.done) - fill.asked
