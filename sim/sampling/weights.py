"""All the work of every cluster: arithmetic, loads, stores and barriers, and not only its MMAs.

The cycles here are rough. They only rank the clusters, and the model then times those that count.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.engine.divergence import Divergence
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.load_store import SECTOR_BYTES
from warpsight.sim.hardware.scheduler import PIPES, Demand, price
from warpsight.sim.hardware.shared_memory import ROW_BYTES
from warpsight.sim.hardware.tma import GATHERED_ROWS, Boxes
from warpsight.sim.ir import ops
from warpsight.sim.ir.array_operators import Array
from warpsight.sim.ir.ops.op import TIMED, Op, names_of
from warpsight.sim.ir.program import (
    Block,
    Program,
    Statement,
    Work,
    inputs_of,
    walk,
    with_each,
)
from warpsight.sim.ir.slicing import slice_block
from warpsight.sim.sampling.grid_flow import MAX_STEPS, CannotFollow, GridFlow, chunks_of_grid

Floats = NDArray[np.float64]
_BulkStores = ops.TmaStore | ops.BulkStore


class Cost(NamedTuple):
    """What one statement asks each time that a warp runs it."""

    spans: float = 1  # at least
    cycles: float = 0  # of the warp
    stored: float = 0  # bytes, like the next, and both for each active lane
    loaded: float = 0
    flops: float = 0  # for each active lane too. Every float instruction is taken for an FMA
    pipes: tuple[float, ...] = (0,) * (PIPES + 1)  # cycles of the scheduler's, then the LSU's


_PER_LANE, _PIPES = slice(2, 5), slice(5, None)


@dataclass(frozen=True)
class Weights:
    """Each has an entry for each cluster."""

    spans: Floats
    longest_warp: Floats  # cycles
    busiest_pipe: Floats
    tma_stored: Floats  # bytes
    stored: Floats  # by threads, in global memory
    loaded: Floats
    flops: Floats  # on the CUDA cores

    @property
    def all_alike(self) -> bool:
        return not any(np.ptp(column) for name, column in vars(self).items() if name != "flops")


def weigh(program: Program, gpu: GpuFile) -> Weights | None:
    """None if what a warp does depends on other warps, or takes too long to follow."""
    scale = _Scale(program, gpu)
    body = slice_block(with_each(program.body, Op, _sizes_only), lambda _: True, keep_whiles=False)
    try:
        chunks = [scale.weigh(body, *chunk) for chunk in chunks_of_grid(program)]
    except CannotFollow:
        return None
    by_rank = np.concatenate(chunks).reshape(program.cluster_size, program.clusters, -1)
    result = by_rank.sum(axis=0)
    result[:, 1:3] = by_rank[..., 1:3].max(axis=0)  # a cluster is as slow as its slowest CTA
    return Weights(*result.T)


def _issued_once(body: Block) -> set[int]:
    """The sites of the plain bulk stores in which all lanes ask for the very same."""
    body = slice_block(body, lambda s: isinstance(s, _BulkStores), keep_whiles=False)
    facts, stores = Divergence(body), [s for s in walk(body) if isinstance(s, _BulkStores)]
    by_lane = {s.site for s in stores if s.reduction or any(map(facts.varies, inputs_of(s)))}
    return {s.site for s in stores} - by_lane


def _sizes_only(op: Op) -> Op:
    """Addresses do not change how much work there is, and may not be known without waiting."""
    sizes = {"size", "tensor_map"} if op.writes.gmem else set()
    return op.without(*set(names_of(type(op), *TIMED)) - sizes)


class _Scale:
    def __init__(self, program: Program, gpu: GpuFile) -> None:
        self.program, self.gpu, self.budget = program, gpu, MAX_STEPS
        self.issued_once = _issued_once(program.body)

    def weigh(self, body: Block, blocks: Array, ranks: Array) -> Floats:
        """A row of Weights for each of these blocks."""
        program = self.program
        # Statements that run together, their runs by warps and by lanes, and the bytes TMA stores.
        counts: dict[tuple[int, int], list] = {}

        def visit(reached: list[Statement], by_warp: Array, by_lane: Array) -> None:
            seen = counts.setdefault((id(reached[0]), len(reached)), [reached, 0, 0, 0])
            seen[1], seen[2] = seen[1] + by_warp, seen[2] + by_lane
            for s in (s for s in reached if isinstance(s, _BulkStores)):
                size = flow.of_warps(s.size) if isinstance(s, ops.BulkStore) else self._box_size(s)
                seen[3] = seen[3] + size * (by_warp if s.site in self.issued_once else by_lane)

        flow = GridFlow(program, blocks, ranks, visit, self.budget)
        flow.run(body)
        self.budget = flow.budget

        by_shape: dict[tuple[int, ...], Array] = {}  # summed at their own size, often a small one
        for reached, by_warp, by_lane, _ in counts.values():
            cost = np.sum([(*each[:-1], *each.pipes) for each in map(self._cost, reached)], axis=0)
            total = by_warp[..., None] * cost
            total[..., _PER_LANE] = by_lane[..., None] * cost[_PER_LANE]
            by_shape[total.shape] = by_shape.get(total.shape, 0) + total
        totals = sum(by_shape.values(), np.zeros((1, program.warps, _PIPES.start + PIPES + 1)))
        by_tma = sum((each[3] for each in counts.values()), np.zeros((1, program.warps)))
        of_cta, longest = totals.sum(axis=1), totals[..., 1].max(axis=1)
        busiest = of_cta[:, _PIPES].max(axis=1)
        columns = of_cta[:, 0], longest, busiest, by_tma.sum(axis=1), *of_cta[:, _PER_LANE].T
        return np.stack([np.broadcast_to(column, len(blocks)) for column in columns], axis=1)

    def _box_size(self, s: ops.TmaStore) -> int:
        if not self.program.maps:  # the kernel makes them all
            raise CannotFollow
        number = s.tensor_map if isinstance(s.tensor_map, int) else 0
        return Boxes(self.program, number).size * (GATHERED_ROWS if s.four_rows else 1)

    def _cost(self, s: Statement) -> Cost:
        gpu = self.gpu
        if isinstance(s, Work):
            return self._cost_of_work(s)
        assert isinstance(s, Op)
        if isinstance(s, ops.Annotation):
            return Cost(spans=0)
        if isinstance(s, ops.Access):
            size, in_global = s.width * s.count, s.space != "shared"
            stored, loaded = (size * (in_global and bool(way.gmem)) for way in (s.writes, s.reads))
            passes = 32 * size / (SECTOR_BYTES if stored else ROW_BYTES)
            pipes = (*(0,) * PIPES, passes)
            return Cost(cycles=passes, stored=stored, loaded=loaded, pipes=pipes)
        if isinstance(s, ops.TmaStore):
            return Cost(cycles=self._box_size(s) / gpu["store_rate"])
        return Cost(cycles=gpu["mbarrier_test"] if s.blocks else gpu["instruction_issue"])

    def _cost_of_work(self, work: Work) -> Cost:
        gpu, demand = self.gpu, price(self.gpu, work, repeats=True)
        assert isinstance(demand, Demand)
        held = dict(demand.pipes)
        latency = {"global": gpu["hbm_latency"], "shared": gpu["shared_latency"]}
        waits = max((latency.get(space, 0) for space in work.needs), default=0)
        pipes = (held.get(pipe, 0) / gpu["schedulers"] for pipe in range(PIPES + 1))
        cycles = waits + max(demand.chain, *held.values(), 0)
        flops = 2 * (work.fma + 2 * work.packed)
        return Cost(float(bool(work.needs and held)), cycles, flops=flops, pipes=tuple(pipes))
