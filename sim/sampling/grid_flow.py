"""Following the control flow of a whole grid at once, to count how often each statement runs.

A value is a NumPy array with an axis each for blocks, warps and lanes, of length 1 where they all
agree. So a grid of any size costs about as many steps as one of its warps.
"""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise

import numpy as np

from warpsight.sim.dtypes import bits_of
from warpsight.sim.engine.context import blocks_of_clusters
from warpsight.sim.ir.array_operators import ON_ARRAYS, Array, as_int64
from warpsight.sim.ir.expr import DATA, TENSOR_SHIFT, Apply, Data, Expr, Ref
from warpsight.sim.ir.operators import ELECT
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    If,
    Jump,
    Program,
    Statement,
    While,
    Work,
    inputs_of,
)
from warpsight.sim.sampling.trips import turning_points

LANES = np.arange(32).reshape(1, 1, 32)
_EVERYONE = np.ones((1, 1, 1), bool)
STEP_COST = 2000  # NumPy takes as long to start on an array as to go through so many elements
MAX_STEPS = 200_000_000  # elements of arrays; about half a second
CHUNK_WARPS = 1 << 16  # at a time, so that an array with every lane stays at 16 MB
FEW_WARPS = 1 << 12  # are followed all at once


class CannotFollow(Exception):
    """The control flow depends on timing or on other warps, or takes too many steps."""


class _Unknown(CannotFollow):
    """A value that only a running warp knows."""


def chunks_of_grid(program: Program) -> Iterator[tuple[Array, Array]]:
    """Some blocks and their ranks at a time: those of rank 0 in every cluster, then of rank 1.

    Roles often depend on the rank. With one rank to a chunk, their masks need no axis for blocks.
    """
    by_rank = blocks_of_clusters(program).T
    if by_rank.size * program.warps <= FEW_WARPS:
        yield by_rank.ravel(), np.arange(len(by_rank)).repeat(program.clusters)
        return
    step = CHUNK_WARPS // program.warps
    for rank, blocks in enumerate(by_rank):
        for start in range(0, len(blocks), step):
            yield blocks[start : start + step], np.array(rank)


class GridFlow:
    """Runs as if every wait passed, no CLC query found work, and conditions on data were false.

    `visit` is told some operations and Works, how often each warp runs them, and how often all of
    its lanes together do.
    """

    def __init__(
        self,
        program: Program,
        blocks: Array,
        ranks: Array,
        visit: Callable[[list[Statement], Array, Array], None],
        budget: int,
    ) -> None:
        self.program, self.visit, self.budget = program, visit, budget
        linear, (x, y, _) = blocks.reshape(-1, 1, 1), program.grid
        self.block_index = linear % x, linear // x % y, linear // (x * y)
        warp = np.arange(program.warps).reshape(1, -1, 1)
        self.fixed = {"warp": warp, "thread": 32 * warp + LANES, "rank": ranks.reshape(-1, 1, 1)}
        self.fixed |= {"phase_done": 1, "cancelled": 0}
        self.values: dict[tuple[int, int | None], Array] = {}
        self.jumped = dict.fromkeys(("break", "continue", "return"), np.False_)
        self._turning_points: dict[int, list[Expr] | None] = {}
        self._arrays: dict[str, Array] = {}

    def run(self, body: Block) -> None:
        ragged = self.program.threads % 32
        mask = self.fixed["thread"] < self.program.threads if ragged else _EVERYONE
        with np.errstate(all="ignore"):  # an inactive lane may divide by zero
            self._block(body, mask, 1)

    def _block(self, block: Block, mask: Array, times: Array) -> Array:
        """Returns the lanes that get to its end."""
        reached: list[Statement] = []
        entered = mask
        for s in block:
            if isinstance(s, Assign):
                self._assign(s, mask)
            elif isinstance(s, If):
                mask = self._branch(s, mask, times)
            elif isinstance(s, For | While):
                mask = self._loop(s, mask, times)
            elif isinstance(s, Jump):
                self.jumped[s.kind], mask = self.jumped[s.kind] | mask, np.False_
            else:
                reached.append(s)
                continue
            if mask is not entered:
                self._report(reached, entered, times)
                reached, entered = [], mask
            if mask is np.False_:
                break
        self._report(reached, entered, times)
        return mask

    def _report(self, reached: list[Statement], mask: Array, times: Array, lanes: int = 32) -> None:
        """`lanes` are active in each warp of a mask that has no axis for them."""
        if reached:
            runs = self._spent(mask * times)
            if runs.shape[2] == 1:
                self.visit(reached, runs[:, :, 0], lanes * runs[:, :, 0])
            else:
                self.visit(reached, runs.max(axis=2), runs.sum(axis=2))

    def _assign(self, s: Assign, mask: Array) -> None:
        place = self._place(s.target)
        try:
            value, old = self.value(s.value, mask), self.values.get(place)
        except _Unknown:  # which is no matter unless a condition reads it
            self.values[place] = _Unknown
        else:
            is_new = old is None or old is _Unknown
            self.values[place] = value if is_new else self._spent(np.where(mask, value, old))

    def _branch(self, s: If, mask: Array, times: Array) -> Array:
        if s.condition == DATA:
            return self._block(s.otherwise, mask, times)
        if s.condition == ELECT and not (s.otherwise or any(map(_steers, s.then))):
            self._report(list(s.then), mask.any(axis=2, keepdims=True), times, lanes=1)  # most are
            return mask
        taken, before, left = self.value(s.condition, mask) != 0, dict(self.jumped), []
        for side, lanes in ((s.then, mask & taken), (s.otherwise, mask & np.logical_not(taken))):
            lanes = _simplest(self._spent(lanes)) if side else lanes
            left.append(lanes if lanes is np.False_ else self._block(side, lanes, times))
        if all(self.jumped[kind] is before[kind] for kind in before):
            return mask
        return _simplest(left[0] | left[1])

    def _loop(self, s: For | While, mask: Array, times: Array) -> Array:
        if isinstance(s, For):
            index, stop, step = (self.value(e, mask) for e in inputs_of(s))
            trips = np.maximum(-((index - stop) // step), 0)
            if id(s) not in self._turning_points:
                self._turning_points[id(s)] = turning_points(s)
            if (points := self._turning_points[id(s)]) is not None:
                turns = [(self.value(point, mask) - index) // step for point in points]
                for first, count in _stretches(trips, turns):
                    if (lanes := mask & (count > 0)).any():
                        self.values[s.var, None] = index + first * step
                        self._block(s.body, lanes, times * count)
                return mask
        outer, lanes = dict(self.jumped), mask
        while lanes is not np.False_:
            if isinstance(s, For):
                self.values[s.var, None], goes_on = index, trips > 0
                index, trips = index + step, trips - 1
            else:
                self._block(s.head, lanes, times)
                goes_on = self.value(s.condition, lanes) != 0
            self.jumped["continue"] = np.False_
            if (lanes := _simplest(self._spent(lanes & goes_on))) is not np.False_:
                lanes = _simplest(self._block(s.body, lanes, times) | self.jumped["continue"])
        returned = self.jumped["return"]
        self.jumped = outer | {"return": returned}
        return mask if returned is outer["return"] else _simplest(mask & ~returned)

    def of_warps(self, e: Expr) -> Array:
        """A value that a warp's lanes agree on, with no axis for them."""
        return np.atleast_3d(self.value(e, _EVERYONE)).max(axis=2)

    def value(self, e: Expr, mask: Array) -> Array:
        if isinstance(e, int):
            return np.int64(as_int64(e))
        if isinstance(e, Ref):
            if (held := self.values.get(self._place(e), np.int64(0))) is _Unknown:
                raise _Unknown
            return held
        if isinstance(e, Data):
            return np.int64(0)
        assert isinstance(e, Apply)
        if e.op in self.fixed:
            return self.fixed[e.op]
        args = [self.value(arg, mask) for arg in e.args]
        if e.op in ON_ARRAYS:
            return self._spent(np.asarray(ON_ARRAYS[e.op](*args), np.int64))
        return self._spent(self._of_warp(e.op, args, mask))

    def _of_warp(self, op: str, args: list[Array], mask: Array) -> Array:
        match op, args:
            case "block", [axis]:
                return self.block_index[axis]
            case "elect", _:
                return (np.argmax(mask, axis=2, keepdims=True) == LANES).astype(np.int64)
            case "active" | "ballot", _:
                votes = reduce(operator.and_, (arg != 0 for arg in args), mask)
                return (votes.astype(np.int64) << LANES).sum(axis=2, keepdims=True)
            case "shuffle", [value, _] if np.shape(value)[2:] != (32,):
                return value
            case "shuffle", [value, source]:
                values, sources = np.broadcast_arrays(value, source % 32)
                shuffled = np.take_along_axis(values, sources, axis=2)
                return shuffled if np.shape(source)[2:] == (32,) else shuffled[:, :, :1]
            case "read", [address, size]:
                return self._read(address, int(size), mask)
        raise _Unknown

    def _read(self, address: Array, size: int, mask: Array) -> Array:
        """Only from an array that is given, and that no CTA changes."""
        address = address + np.zeros_like(mask, np.int64)
        number = int(address[np.broadcast_to(mask, address.shape)][0] >> TENSOR_SHIFT)
        name = dict(enumerate(self.program.tensors, 1)).get(number, "")
        if name not in self.program.arrays or name in self.program.shared_arrays:
            raise _Unknown
        if name not in self._arrays:
            step = max(bits_of(self.program.tensors[name].dtype) // 8, 1)
            whole = np.array(self.program.arrays[name], np.int64)
            self._arrays[name] = whole.astype(f"<u{step}").view(np.uint8)
        offset = address - (number << TENSOR_SHIFT)
        held = self._arrays[name]
        parts = (held.take(offset + byte, mode="clip").astype(np.int64) for byte in range(size))
        return sum(part << 8 * byte for byte, part in enumerate(parts))

    def _place(self, ref: Ref) -> tuple[int, int | None]:
        if ref.index is None:
            return ref.var, None
        indices = np.unique(self.value(ref.index, _EVERYONE))
        if len(indices) > 1:
            raise CannotFollow
        return ref.var, int(indices[0])

    def _spent(self, result: Array) -> Array:
        self.budget -= STEP_COST + np.size(result)
        if self.budget < 0:
            raise CannotFollow
        return result


def _stretches(trips: Array, turns: list[Array]) -> Iterator[tuple[Array, Array]]:
    """The first trip and the length of each stretch. A trip in `turns` is one by itself."""
    cuts = [np.clip(turn + after, 0, trips) for turn in turns for after in (0, 1)]
    cuts = list(np.sort(np.broadcast_arrays(*cuts), axis=0)) if cuts else []
    return ((first, end - first) for first, end in pairwise([0, *cuts, trips]))


def _steers(s: Statement) -> bool:
    return not isinstance(s, Op | Work)


def _simplest(mask: Array) -> Array:
    """The same lanes, with length 1 on each axis along which they do not differ."""
    if not mask.any():
        return np.False_
    if mask.shape[0] > 1 and (mask == mask[:1]).all():
        mask = mask[:1]
    if mask.shape[2] > 1 and (mask == mask[:, :, :1]).all():
        mask = mask[:, :, :1]
    return mask
