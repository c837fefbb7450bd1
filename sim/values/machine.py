"""A GPU with memory and no time. Its barriers are the timing model's own, at no cost.

Copies take effect when they are issued, and MMAs when they are committed. That is one of the
orders that hardware allows, so right values do not show that there is no race.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warpsight.sim.engine.codegen import WarpCode
from warpsight.sim.engine.context import blocks_of_cluster, never
from warpsight.sim.engine.events import EventQueue
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.lanes import ALL_LANES, Value, first_lane, from_lanes, true_lanes
from warpsight.sim.engine.recorder import Recorder
from warpsight.sim.engine.tensor_maps import MapMemory
from warpsight.sim.engine.warp import Warp
from warpsight.sim.hardware.mbarrier import BarrierCosts, Mbarrier, signalled
from warpsight.sim.hardware.named_barrier import NamedBarrier
from warpsight.sim.ir.expr import OFFSET_MASK
from warpsight.sim.tables import NONE, Action, Cause
from warpsight.sim.values.lowering.lower import Lowered
from warpsight.sim.values.lowering.stage import Stage
from warpsight.sim.values.memory import AddressSpace, Bytes, Shared, Tmem, global_memory, lane_flags
from warpsight.sim.values.provenance import PoisonRead, Provenance, Sum

BATCH = 16  # warps in one call of NumPy. More would leave the processor's cache
_FREE = BarrierCosts()


class TmemAccess(NamedTuple):
    """A tcgen05.ld or tcgen05.st that has just been done. It moved `cells.take(at)`."""

    block: int
    warp: int
    is_store: bool
    at: np.ndarray  # for each register and lane, row * 512 + column
    cells: np.ndarray  # the bits of the CTA's whole TMEM. They change later, so copy what you keep


TmemObserver = Callable[[TmemAccess], object]


class ValueWarp(Warp):
    def __init__(self, cta: ValueCta, index: int, number: int) -> None:
        """`number` is its place in the register file."""
        gpu, cluster = cta.cluster.gpu, cta.cluster
        place = cta.block, cta.rank, index
        super().__init__(gpu.program, place, never, gpu.queue, cluster.record, cta.rank, 0)
        self.gpu, self.cluster, self.cta, self.memory = gpu, cluster, cta, cluster.memory
        self.maps = gpu.maps
        self.first_row = number * gpu.slots
        self.registers = gpu.registers[self.first_row : self.first_row + gpu.slots]
        self.registers[: len(gpu.poison)] = gpu.poison
        self.mmas: list[Any] = []  # issued, and not yet carried out
        self.wgmmas: list[Any] = []
        self.sum: Sum | None = None
        self.cluster_phase = 0
        self.launch(gpu.code, cta.warp_exits)

    def spend(self, *_: Any, **__: Any) -> None:
        """Nothing takes time."""

    def register(self, mask: int, slot: int) -> Value:
        values = self.registers[slot]
        if mask != ALL_LANES:  # the other lanes may hold anything
            values = np.where(lane_flags(mask), values, values[first_lane(mask)])
        listed = values.tolist()
        return listed[0] if listed.count(listed[0]) == 32 else from_lanes(listed)

    def decided(self, mask: int, condition: Value, site: int, inverted: int) -> Value:
        taken = bool(true_lanes(condition) & mask) != bool(inverted)
        self.gpu.outcomes[self.linear_block, self.index, site].append(taken)
        return condition

    def let_others_run(self) -> None:
        """For a warp that may be spinning on what another is to do."""
        self.block(Action.OTHER)
        self.gpu.spinning.append(self)

    def note_poison(self, what: str, address: int | None = None, site: int | None = None) -> None:
        read = PoisonRead(self.linear_block, self.site if site is None else site, what, address)
        self.gpu.provenance.poison.setdefault(read.site, read)


class ValueCta:
    def __init__(self, cluster: ValueCluster, rank: int, block: int) -> None:
        program = cluster.gpu.program
        self.cluster: ValueCluster = cluster
        self.rank: int = rank
        self.block: int = block
        self.shared, self.living = cluster.memory.shared[rank], program.warps
        self.named_barriers: dict[int, NamedBarrier] = {}
        self.sums: dict[int, Sum] = {}  # in TMEM, by their first column
        self.sum: Sum | None = None
        self.known_written: dict[int, object] = {}  # the MMA operands that held no poison
        first = (cluster.place * program.cluster_size + rank) * program.warps
        self.warps = [ValueWarp(self, index, first + index) for index in range(program.warps)]

    @cached_property
    def tmem(self) -> Tmem:
        return Tmem()

    def named_barrier(self, number: int) -> NamedBarrier:
        if number not in self.named_barriers:
            record = self.cluster.record
            self.named_barriers[number] = NamedBarrier(
                record, _FREE, self.rank, number, self.living
            )
        return self.named_barriers[number]

    def warp_exits(self, warp: Warp) -> None:
        for barrier in (*self.named_barriers.values(), self.cluster.barrier):
            barrier.warp_exits(warp)
        self.living -= 1
        if not any(cta.living for cta in self.cluster.ctas):
            self.cluster.gpu.replace(self.cluster)


class ValueCluster:
    def __init__(self, gpu: ValueGpu, index: int, place: int) -> None:
        program = gpu.program
        self.gpu, self.place, self.record = gpu, place, Recorder()
        blocks = blocks_of_cluster(program, index)
        self.memory = AddressSpace(gpu.tensors, [Shared(program.shared_bytes) for _ in blocks])
        self.barrier = NamedBarrier(self.record, _FREE, 0, None, len(blocks) * program.warps)
        self._mbarriers: dict[int, Mbarrier] = {}
        self.ctas = [ValueCta(self, rank, block) for rank, block in enumerate(blocks)]

    def mbarrier(self, address: int) -> Mbarrier:
        if address not in self._mbarriers:
            self.memory.in_shared(address)
            self._mbarriers[address] = Mbarrier(self.record, _FREE, 0, address & OFFSET_MASK)
        return self._mbarriers[address]

    def mbarriers(self, address: int, multicast: int, cta_group: int = 1) -> list[Mbarrier]:
        if not multicast:
            return [self.mbarrier(address)]
        return list(map(self.mbarrier, signalled(address, multicast, cta_group)))


class ValueGpu:
    """Runs the grid, `resident` clusters at a time."""

    def __init__(
        self,
        lowered: Lowered,
        code: WarpCode,
        memory: Mapping[str, Bytes],
        resident: int,
        traces: bool,
    ) -> None:
        self.program = program = lowered.program
        self.code, self.traces = code, traces
        self.tensors, self.queue = global_memory(program, memory), EventQueue()
        self.slots, self.poison = lowered.slots, np.array(lowered.poison, np.int64)[:, None]
        warps = resident * program.cluster_size * program.warps
        self.registers = np.zeros((warps * self.slots, 32), np.int64)
        self._scratch = np.empty(lowered.height * BATCH * 32, np.int64)
        self.provenance = Provenance()
        self.on_tmem: TmemObserver | None = None
        self.outcomes: dict[tuple[int, int, int], list[bool]] = defaultdict(list)
        self.observed: dict[tuple[int, int, int], list[Value]] = defaultdict(list)
        self.maps = MapMemory(program)
        self.boxes: dict[tuple[int, bool], Any] = {}  # by tensor map, for loads and stores
        self.at_stage: dict[Stage, list[ValueWarp]] = defaultdict(list)
        self.spinning: list[ValueWarp] = []
        self.unstarted = deque(range(resident, program.clusters))
        self.running = {place: ValueCluster(self, place, place) for place in range(resident)}

    def replace(self, cluster: ValueCluster) -> None:
        del self.running[cluster.place]
        for cta in cluster.ctas:  # they refer to each other, and would wait for the collector
            vars(cta).clear()
        if self.unstarted:
            self.running[cluster.place] = ValueCluster(
                self, self.unstarted.popleft(), cluster.place
            )

    def run(self, progress: Callable[[int, int], object] | None) -> None:
        """Raises KernelFault."""
        total, told = self.program.clusters, NONE
        while self.running:
            self.queue.run()
            if progress and told != (done := total - len(self.unstarted) - len(self.running)):
                progress(told := done, total)
            if self.at_stage:
                waiting, self.at_stage = self.at_stage, defaultdict(list)
                for stage, warps in waiting.items():
                    for first in range(0, len(warps), BATCH):
                        self._compute(stage, warps[first : first + BATCH])
            elif self.spinning:
                spinning, self.spinning = self.spinning, []
                for warp in spinning:
                    warp.wake(0, Cause.BUSY)
            elif self.running:
                raise self._deadlock()

    def _compute(self, stage: Stage, warps: list[ValueWarp]) -> None:
        masks = [warp.lanes for warp in warps]
        active = None if min(masks) == ALL_LANES else np.array(list(map(lane_flags, masks)))
        stage.run(self.registers, np.array([w.first_row for w in warps]), active, self._scratch)
        for warp in warps:
            warp.wake(0, Cause.BUSY)

    def _deadlock(self) -> KernelFault:
        ctas = (cta for cluster in self.running.values() for cta in cluster.ctas)
        stuck = [warp for cta in ctas for warp in cta.warps if not warp.finished]
        # One at a CTA's barrier is nearly always held up by one at an mbarrier.
        warp = min(stuck, key=lambda warp: warp.blocked_on or (0,))
        message = (
            f"The kernel hangs: warp {warp.index} of block {warp.linear_block} waits here, and "
            "no other warp can go on."
        )
        return KernelFault("hang", message, warp.site)
