"""What a warp's compiled code can ask about itself: its indices, its lanes, and its branches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.integers import given_integer, tensor_at
from warpsight.sim.engine.lanes import (
    ALL_LANES,
    Lanes,
    Opaque,
    Value,
    active,
    each_lane,
    first_lane,
    from_lanes,
    from_mask,
    in_lane,
    lanes_by_value,
    lanewise,
    true_lanes,
)
from warpsight.sim.engine.observed import unpack
from warpsight.sim.engine.tensor_maps import MapMemory
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.operators import COMBINE, FUNCTIONS
from warpsight.sim.ir.program import Program
from warpsight.sim.tables import NONE

# Decides a branch on tensor data, from the block, the warp, the site and its occurrence there.
Branches = Callable[[int, int, int, int], bool]
MAX_LOOP_TRIPS = 100_000  # of one `while`, before it counts as endless
_LANE_NUMBERS = from_lanes(range(32))


def never(block: int, warp: int, site: int, occurrence: int) -> bool:
    """The default policy: a condition on tensor data is false."""
    return False


def block_index(program: Program, linear: int) -> tuple[int, int, int]:
    x, y, _ = program.grid
    return linear % x, linear // x % y, linear // (x * y)


def blocks_of_cluster(program: Program, cluster: Any) -> list[Any]:
    """The linear indices of a cluster's blocks, in rank order."""
    (gx, gy, _), (cx, cy, cz) = program.grid, program.cluster
    across, down = gx // cx, gy // cy
    x0, y0, z0 = (
        cluster % across * cx,
        cluster // across % down * cy,
        cluster // (across * down) * cz,
    )
    corner = x0 + gx * (y0 + gy * z0)
    return [corner + x + gx * (y + gy * z) for z in range(cz) for y in range(cy) for x in range(cx)]


def blocks_of_clusters(program: Program) -> NDArray[np.int64]:
    """A row for every cluster of the grid."""
    return np.stack(blocks_of_cluster(program, np.arange(program.clusters)), axis=1)


class Context:
    """The operators of `operators.CONTEXT`, and the helpers that `codegen` calls."""

    def __init__(
        self, program: Program, block: int, rank: int, index: int, branches: Branches
    ) -> None:
        self.program, self.branches = program, branches
        self.linear_block, self.block_index = block, block_index(program, block)
        self.rank, self.index = rank, index
        self.thread = _LANE_NUMBERS + 32 * index
        self.all_lanes = (1 << min(32, program.threads - 32 * index)) - 1
        self.site, self.lanes = NONE, self.all_lanes  # of the operation in hand
        self._occurrences: Counter[int] | None = None
        self._notes: dict[int, Iterator[Value]] | None = None
        self.guesses = 0  # branches on data so far

    def elect(self, mask: int) -> Value:
        return from_mask(mask & -mask)

    def active(self, mask: int) -> int:
        return mask

    def ballot(self, mask: int, value: Value) -> Value:
        return value if isinstance(value, Opaque) else true_lanes(value) & mask

    def shuffle(self, mask: int, value: Value, source: Value) -> Value:
        if not isinstance(value, Lanes) or isinstance(source, int):
            return in_lane(value, source % 32) if isinstance(value, Lanes) else value
        return lanewise(each_lane(value).__getitem__, source % 32)

    def cancelled(self, mask: int, answer: Value, field: int) -> Value:
        return answer >> 32 * field & ALL_LANES

    def reduce(self, mask: int, value: Value, operation: int, members: Value) -> Value:
        if isinstance(value, Opaque):
            return value
        combine, values = list(COMBINE.values())[operation], each_lane(value)

        def over(lanes: int) -> int:
            return reduce(combine, [values[lane] for lane in active(lanes & mask)] or [0])

        return over(members) if isinstance(members, int) else lanewise(over, members)

    def read(self, mask: int, address: Value, size: int = 4) -> Value:
        if not isinstance(address, Lanes):
            return address if isinstance(address, Opaque) else self._integer_at(address, size)
        addresses = each_lane(address)
        # Inactive lanes may point anywhere.
        found = {a: self._integer_at(a, size) for a in {addresses[i] for i in active(mask)}}
        spare = found[addresses[first_lane(mask)]]
        unknown = next((v for v in found.values() if isinstance(v, Opaque)), None)
        return unknown or from_lanes([found.get(a, spare) for a in addresses])

    def _integer_at(self, address: int, size: int) -> Value:
        if (
            not address >> TENSOR_SHIFT
            or tensor_at(self.program, address) in self.program.shared_arrays
        ):
            return self.shared_integer(address, size)
        return given_integer(self.program, address, size)

    def shared_integer(self, address: int, size: int) -> Value:
        """One that another warp may have written: in shared memory, or in an array that changes."""
        raise NotImplementedError

    @cached_property
    def maps(self) -> MapMemory:
        """Warps that run together share one."""
        return MapMemory(self.program)

    def map_at(self, mask: int, address: Value, required: int = 1) -> Value:
        if isinstance(address, Opaque):
            return address
        number = partial(self.maps.number, self.linear_block, required=bool(required))
        if not isinstance(address, Lanes):
            return number(address)
        numbers = {own: number(own) for own in lanes_by_value(address, mask)}
        spare = numbers[in_lane(address, first_lane(mask))]
        return from_lanes([numbers.get(own, spare) for own in each_lane(address)])

    def replaced(self, mask: int, *_: Value) -> Value:
        return self.shared_integer(0, 4)  # a warp that runs alone can know it no better

    def observed(self, mask: int, point: int) -> Value:
        self._notes = self._notes or {}
        if point not in self._notes:
            self._notes[point] = unpack(self.program.observed, self.linear_block, self.index, point)
        return next(self._notes[point], Opaque())

    def arrived_in(self, mask: int) -> int:
        return 0

    def decide(self, site: int, condition: Value) -> bool:
        """Whether a branch is taken, when all lanes agree."""
        if not isinstance(condition, Opaque):
            return bool(condition)
        self._occurrences = self._occurrences or Counter()
        self._occurrences[site] += 1
        self.guesses += 1
        return self.branches(self.linear_block, self.index, site, self._occurrences[site] - 1)

    def split(self, site: int, mask: int, condition: Value) -> int:
        """The active lanes that take a branch."""
        if isinstance(condition, Lanes):
            return true_lanes(condition) & mask
        return mask if self.decide(site, condition) else 0

    def blend(self, mask: int, new: Value, old: Value) -> Value:
        """A variable after only the active lanes have assigned it."""
        if mask == self.all_lanes:
            return new
        return lanewise(FUNCTIONS["select"], from_mask(mask), new, old)

    def known(self, site: int, value: Value) -> Value:
        if isinstance(value, Opaque):
            raise NeedsData(site)
        return value

    def one(self, site: int, mask: int, value: Value) -> int:
        """A value as the first active lane has it."""
        return in_lane(self.known(site, value), first_lane(mask))

    def groups(self, site: int, mask: int, *args: Value) -> Iterable[tuple[int, tuple[int, ...]]]:
        """An instruction's active lanes, grouped by the arguments that they give it."""
        if not any(isinstance(self.known(site, arg), Lanes) for arg in args):
            return ((mask, args),)
        masks: dict[tuple[int, ...], int] = {}
        for lane in active(mask):
            key = tuple(in_lane(arg, lane) for arg in args)
            masks[key] = masks.get(key, 0) | 1 << lane
        return [(lanes, key) for key, lanes in masks.items()]

    def trips(self, site: int, mask: int, start: Value, stop: Value, step: Value) -> Iterator[Any]:
        """(lanes, index) for each trip of a loop whose bounds differ between lanes."""
        while mask := true_lanes(self.known(site, start < stop)) & mask:
            yield mask, start
            start = start + step

    def regular_trips(self, trips: range) -> Iterable[int]:
        """The indices of a loop whose trips differ by their index alone."""
        return trips

    def forever(self, site: int) -> Iterator[int]:
        guesses = self.guesses
        yield from range(MAX_LOOP_TRIPS)
        raise self.endless(site, guesses, f"{MAX_LOOP_TRIPS:,} times")

    def endless(self, site: int, guesses: int, how_often: str) -> Exception:
        """If the loop has branched on data since it began, the data might have ended it."""
        if self.guesses > guesses:
            return NeedsData(site)
        message = f"This loop has gone round {how_often}, so it counts as endless."
        return KernelFault("endless-loop", message, site)
