"""A GPU, or some of its SMs, running a Program."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

from warpsight.sim.engine.codegen import WarpCode, compile_block
from warpsight.sim.engine.context import MAX_LOOP_TRIPS, Branches
from warpsight.sim.engine.endless import SPARE_TRIPS, loops_end
from warpsight.sim.engine.events import EventQueue
from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.integers import Integers
from warpsight.sim.engine.recorder import Recorder
from warpsight.sim.engine.tensor_maps import MapMemory
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware import thread_handlers  # noqa: F401  (it adds to HANDLERS)
from warpsight.sim.hardware.clock import Clock
from warpsight.sim.hardware.cta_scheduler import CtaScheduler
from warpsight.sim.hardware.handlers import HANDLERS
from warpsight.sim.hardware.look_ahead import record_owed
from warpsight.sim.hardware.mbarrier import BarrierCosts
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.hardware.register_pool import registers_at_launch
from warpsight.sim.hardware.resident_warp import ResidentWarp
from warpsight.sim.hardware.scheduler import price
from warpsight.sim.hardware.sm import Sm
from warpsight.sim.hardware.tma import BoxesByMap
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import L2Contents, Program, operations
from warpsight.sim.tables import Cause

BUDGET_INTERVAL = 1000  # cycles between looks at whether a run has gone far enough
NewMemory = Callable[[GpuFile, Clock, L2Contents], Memory]


class Kernel:
    """A Program made ready to run on a GPU. What every Machine needs of it is worked out once."""

    def __init__(
        self, program: Program, gpu: GpuFile, branches: Branches, handlers: Handlers = HANDLERS
    ) -> None:
        self.program, self.gpu, self.branches, self.handlers = program, gpu, branches, handlers
        self.loops_end = loops_end(program, branches)  # it raises KernelFault for an endless one
        self.has_mmas = any(op.is_mma for op in operations(program.body, Op))

    @cached_property
    def code(self) -> WarpCode:
        program = self.program
        return compile_block(
            program.body, program.array_sizes, self.handlers, partial(price, self.gpu)
        )


class Machine:
    """Runs `clusters`, in that order, on the groups of SMs with these numbers."""

    def __init__(
        self, kernel: Kernel, new_memory: NewMemory, groups: Iterable[int], clusters: Iterable[int]
    ) -> None:
        program, gpu = kernel.program, kernel.gpu
        self.program, self.gpu = program, gpu
        self.code, self.handlers = kernel.code, kernel.handlers
        self.clock, self.branches = Clock(gpu, kernel.has_mmas), kernel.branches
        self.memory = new_memory(gpu, self.clock, program.found)
        self.queue, self.record = EventQueue(), Recorder()
        self.written = Integers()  # in global memory
        self.issue = gpu.whole("instruction_issue")
        names = ["mbarrier_arrive", "mbarrier_test", "mbarrier_wake", "remote_latency"]
        names += ["named_barrier_latency", "cluster_barrier_latency", "proxy_fence"]
        names += ["instruction_issue"]
        self.barrier_costs = BarrierCosts(*map(gpu.whole, names))
        self.maps, self.boxes = MapMemory(program), BoxesByMap(program)
        self.occupancy, self.registers = occupancy(program, gpu), registers_at_launch(program, gpu)
        size = program.cluster_size
        self.groups = [[Sm(self, group * size + rank) for rank in range(size)] for group in groups]
        self.cta_scheduler = CtaScheduler(self, clusters)
        # How often a heavy loop may go round. One that other warps steer may take every cluster.
        steered_trips = len(self.cta_scheduler.unstarted) + SPARE_TRIPS
        self.max_trips = MAX_LOOP_TRIPS if kernel.loops_end else steered_trips
        self.fault: KernelFault | None = None
        self.over_budget = False
        self.end = 0

    @property
    def unfinished(self) -> list[ResidentWarp]:
        ctas = (cta for cluster in self.cta_scheduler.running for cta in cluster.ctas)
        return [warp for cta in ctas for warp in cta.warps if not warp.finished]

    @property
    def is_stuck(self) -> bool:
        return bool(self.unfinished) and not self.fault and not self.over_budget

    def run(
        self,
        should_stop: "StopRule | None" = None,
        in_the_dark: list[NeedsData] | None = None,
    ) -> None:
        """Run until every CTA has exited, nothing more can happen, a fault, or `should_stop`.

        With `in_the_dark`, a warp that needs a value which is not known is noted there and stops,
        and the others go on.
        """
        self.cta_scheduler.fill(self.groups)
        if should_stop:
            self._watch_budget(should_stop)
        while not self.fault:
            try:
                self.queue.run()
                break
            except KernelFault as fault:
                self.fault = fault
            except NeedsData as error:
                if in_the_dark is None:
                    raise
                in_the_dark.append(error)
                self.over_budget = True  # those that wait for it are not stuck
        if self.unfinished:
            self._freeze()
            if self.is_stuck:
                record_owed(self.unfinished, self.handlers)
        self.end = int(self.record.ctas.table()["end"].max())

    def _watch_budget(self, should_stop: "StopRule") -> None:
        if self.queue.is_empty:
            return
        if should_stop(self):
            self.over_budget = True
            self.queue.clear()
        else:
            self.queue.at(self.queue.now + BUDGET_INTERVAL, self._watch_budget, should_stop)

    def _freeze(self) -> None:
        """Close the tables at the moment when the run stopped."""
        end = max(self.queue.now, *(warp.now for warp in self.unfinished)) + 1
        cause = Cause.DEADLOCK if self.is_stuck else Cause.UNKNOWN
        for warp in self.unfinished:
            if warp.blocked_on:
                action, barrier = warp.blocked_on
                warp.spend(action, end - warp.now, barrier, cause=cause)
            self.record.warps.set(warp.row, "end", end)
            self.record.ctas.set(warp.cta.row, "end", end)


StopRule = Callable[[Machine], bool]  # asked now and then whether to end a run early
