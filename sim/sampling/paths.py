"""Grouping a grid's clusters by the path that their warps take through the kernel.

Two clusters take the same path if each warp runs the same operations as often, in the same order,
on the same barriers and the same shared memory. One of them then stands for both in a check.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.ir.array_operators import Array
from warpsight.sim.ir.expr import Apply, Expr, parts, variables
from warpsight.sim.ir.ops import Annotation, Op, TensorMapAcquire
from warpsight.sim.ir.ops.op import TIMED, names_of
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    Program,
    Statement,
    inputs_of,
    walk,
    with_each,
)
from warpsight.sim.ir.slicing import slice_block
from warpsight.sim.sampling.grid_flow import (
    LANES,
    MAX_STEPS,
    CannotFollow,
    GridFlow,
    chunks_of_grid,
)
from warpsight.sim.sampling.prepass import MAX_BLOCKS

_MIXER = 0x5851F42D4C957F2D  # any large odd number: sums that wrap round then make a hash


@dataclass(frozen=True)
class Paths:
    """Each array has an entry for each cluster."""

    path: NDArray[np.int64]  # equal for the clusters that take the same
    reach: NDArray[np.int64]  # equal for those that get to the same statements, however often
    operations: NDArray[np.int64]  # that it runs, of those that were followed

    def others(self, seen: list[int]) -> tuple[list[int], list[int]]:
        """A cluster for each path that is not yet seen, with the shortest first.

        Those in the first list reach other statements. That is where most faults are.
        """
        cheapest = np.argsort(self.operations, kind="stable")
        found: list[list[int]] = []
        for kinds in (self.reach, self.path):
            new = cheapest[~np.isin(kinds[cheapest], kinds[[*chain(seen, *found)]])]
            found.append(new[np.sort(np.unique(kinds[new], return_index=True)[1])].tolist())
        return found[0], found[1]


def group_by_path(program: Program, wanted: Callable[[Op], bool] = lambda _: True) -> Paths | None:
    """By the operations that are `wanted`. None if warps steer each other, or it takes too long."""
    if program.clusters * program.cluster_size > MAX_BLOCKS:
        return None

    def is_kept(s: Statement) -> bool:
        return isinstance(s, Op) and not isinstance(s, Annotation) and wanted(s)

    body = slice_block(_narrowed(program.body, _of_block(program.body)), is_kept, False)
    chunks, budget = [], MAX_STEPS
    for blocks, ranks in chunks_of_grid(program):
        hasher = _Hasher(program, blocks, ranks, budget)
        try:
            chunks.append(hasher.run(body))
        except CannotFollow:
            return None
        budget = hasher.flow.budget
    by_rank = np.concatenate(chunks, axis=1).reshape(3, program.cluster_size, -1)
    (path, reach, operations), weights = by_rank, _weights(program.cluster_size)
    return Paths(weights @ _mixed(path), weights @ _mixed(reach), operations.sum(axis=0))


def _varies(exprs: tuple[Expr, ...], known: set[int]) -> bool:
    names_block = any(isinstance(part, Apply) and part.op == "block" for part in parts(*exprs))
    return names_block or bool(variables(*exprs) & known)


def _of_block(body: Block) -> set[int]:
    """The variables that are computed from the block's index."""
    feeds = [(s.target.var, inputs_of(s)) for s in walk(body) if isinstance(s, Assign)]
    feeds += [(s.var, (s.start, s.step)) for s in walk(body) if isinstance(s, For)]
    known = {var for var, exprs in feeds if _varies(exprs, set())}
    fed: dict[int, list[int]] = defaultdict(list)
    for var, exprs in feeds:
        for source in variables(*exprs):
            fed[source].append(var)
    todo = list(known)
    while todo:
        new = set(fed.pop(todo.pop(), ())) - known
        known |= new
        todo += new
    return known


def _narrowed(block: Block, of_block: set[int]) -> Block:
    """Only the operands that can differ between blocks, but for addresses in global memory."""

    def narrow(op: Op) -> Op:
        on_chip = getattr(op, "space", "") == "shared"
        in_global = () if on_chip else (op.reads.gmem, op.writes.gmem, "coordinates")
        names = names_of(type(op), *TIMED)
        if op.writes_map or isinstance(op, TensorMapAcquire):  # each block may have its own map
            return op.without(*names)
        return op.without(
            *(n for n in names if n in in_global or not _varies(op.operand(n), of_block))
        )

    return with_each(block, Op, narrow)


class _Hasher:
    """Follows some blocks, and sums up the path of each as one number."""

    def __init__(self, program: Program, blocks: Array, ranks: Array, budget: int) -> None:
        self.shape = len(blocks), program.warps
        self.flow = GridFlow(program, blocks, ranks, self._visit, budget)
        self.path: Array = np.zeros((1, 1), np.int64)
        self.operations: Array = np.zeros((1, 1), np.int64)
        self.reached: dict[int, Array] = {}

    def run(self, body: Block) -> Array:
        self.numbers = {id(s): number for number, s in enumerate(walk(body), 1)}
        self.flow.run(body)
        reach = sum(_mixed(np.array([number])) * seen for number, seen in self.reached.items())
        path, reach, operations = (
            np.broadcast_to(each, self.shape) for each in (self.path, reach, self.operations)
        )
        weights = _weights(self.shape[1])
        return np.stack([path @ weights, reach @ weights, operations.sum(axis=1)])

    def _visit(self, reached: list[Statement], by_warp: Array, by_lane: Array) -> None:
        number = self.numbers[id(reached[0])]
        path = _mixed(_mixed(self.path + number) + by_warp) + by_lane
        for operand in (e for s in reached for e in inputs_of(s) if not isinstance(e, int)):
            with suppress(CannotFollow):  # such as an address that another warp hands over
                by_lanes = np.atleast_3d(self.flow.value(operand, np.ones((1, 1, 1), bool)))
                weights = 2 * LANES + 1 if by_lanes.shape[2] > 1 else 32 * 32
                path = _mixed(path) + (by_lanes * weights).sum(axis=2)
        self.path = np.where(by_warp > 0, path, self.path)
        self.reached[number] = self.reached.get(number, False) | (by_warp > 0)
        self.operations = self.operations + by_warp * len(reached)


def _weights(count: int) -> Array:
    return _mixed(np.arange(1, count + 1)) | 1


def _mixed(values: Array) -> Array:
    values = values * _MIXER
    return values ^ values >> 29
