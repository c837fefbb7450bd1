"""The virtual GPU: each launch is computed, simulated and checked, and the script goes on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any
from unittest import mock

import tvm_ffi
from msgspec.structs import replace

from warpsight.sim.analysis.reports.text import finding_lines
from warpsight.sim.engine.context import never
from warpsight.sim.errors import InputError, KernelError
from warpsight.sim.frontends.arrays import MAX_ELEMENTS, checked_arrays
from warpsight.sim.frontends.ptx.kernel import PtxKernel
from warpsight.sim.frontends.tirx.names import watching_allocations
from warpsight.sim.frontends.tirx.old_spellings import Translator, translating
from warpsight.sim.frontends.tirx.tracer import decode
from warpsight.sim.gpu import REFERENCE_GPU, GpuFile, load_gpu
from warpsight.sim.hardware.l2_history import L2History
from warpsight.sim.ir.passes.timing import for_timing
from warpsight.sim.ir.program import L2Contents, Program
from warpsight.sim.launch import Launch, Param
from warpsight.sim.run import Run
from warpsight.sim.simulation import require_instructions
from warpsight.sim.values.execution import Executable, Execution, require_computable
from warpsight.sim.values.observation import observing, replaying
from warpsight.standin.binding import Place
from warpsight.standin.clock import host_timers
from warpsight.standin.device import StandIn
from warpsight.standin.effects import effects_of
from warpsight.standin.launches import DistinctLaunch, judge, untimed, with_fault
from warpsight.standin.memory import Memory
from warpsight.standin.repeats import Repeats, digest
from warpsight.standin.set_up import compute_set_up, leave_maps

# Is given a title, and gives a function that is told the steps done and their total.
Counting = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
_COMPARISONS = ("torch.testing.assert_close", "torch.allclose", "numpy.testing.assert_allclose")
NOT_COMPARED = (
    "With --no-values nothing is computed, so the script's comparisons of results are skipped. "
    "Whatever it prints about being right means nothing."
)


@dataclass(eq=False)
class _Kernel:
    """A function with its shapes, maps and scalars: all of a launch but the tensors' contents."""

    decoded: Program
    gpu: GpuFile
    params: dict[str, Param]
    steering: list[str] | None = None  # the integer tensors that its time depends on
    # By the contents of those. An error stands for a kernel that the timing model refuses.
    timed: dict[tuple[bytes, ...], Program | InputError] = field(default_factory=dict)
    launches: dict[object, list[DistinctLaunch]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.effects = effects_of(self.decoded)

    @cached_property
    def executable(self) -> Executable:
        return Executable(self.decoded)

    @cached_property
    def observer(self) -> Executable:
        return Executable(observing(self.decoded))

    @cached_property
    def replayer(self) -> Program | None:
        """The Program to time with what `observer` notes, for a kernel that its data steers."""
        return replaying(self.decoded)

    def for_timing(self, arrays: dict[str, Any]) -> tuple[object, Program | InputError]:
        """The Program to time, and a key that is the same whenever it is."""

        def key() -> tuple[bytes, ...]:
            return tuple(digest(arrays[n]) if n in arrays else b"" for n in self.steering or ())

        if self.steering is None or key() not in self.timed:
            timed: Program | InputError
            try:
                timed = for_timing(self.decoded, checked_arrays(arrays, self.decoded.tensors))
                self.steering = list(timed.arrays)
            except InputError as error:
                timed, self.steering = error, self.steering or []
            self.timed[key()] = timed
        return key(), self.timed[key()]


class VirtualGpu(StandIn):
    """`runs` holds a Run for each distinct launch so far, in the order of their first use."""

    translator: Translator  # while it is running

    def __init__(self, gpu: GpuFile | None, values: bool, counting: Counting) -> None:
        super().__init__(gpu or load_gpu("b200"))
        self.values, self.counting, self.is_chosen = values, counting, gpu is not None
        self.launches: list[DistinctLaunch] = []
        self.notices: list[str] = []
        self._kernels: dict[object, _Kernel] = {}
        self._hash = cache(tvm_ffi.structural_hash)
        self._repeats = Repeats()
        self._l2: L2History | None = None
        self._torch_calls = 0  # when that history began
        self._watching = ExitStack()
        self._names: list[dict[Any, str]] = []  # of shared-memory buffers

    @property
    def runs(self) -> list[Run]:
        return [launch.run for launch in self.launches]

    @contextmanager
    def running(self) -> Iterator[None]:
        self.tell(
            f"This runs on a virtual {self.gpu.name}. Timers read simulated time, not measured."
        )
        with (
            translating() as self.translator,
            self.installed(),
            host_timers(self.clock),
            self._watching,
        ):
            self._buffer_names()
            yield

    def tell(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)
            print(f"warpsight: {notice}", file=sys.stderr)

    def prepare_torch(self, stack: ExitStack) -> Memory:
        def skip(*_: Any, **__: Any) -> bool:
            self.tell(NOT_COMPARED)
            return True

        for name in () if self.values else _COMPARISONS:
            stack.enter_context(mock.patch(name, skip))
        return Memory()

    def submit(self, launch: Launch, places: dict[str, Place]) -> None:
        if self._torch_calls != self.clock.now.torch_calls:
            # What torch's own kernels do to L2 is not followed, and benchmarks flush it with one.
            self._torch_calls, self._l2 = self.clock.now.torch_calls, None
        distinct, found = self._launch(launch, places)
        if not distinct.count:
            self.launches.append(distinct)
        distinct.count += 1
        self.clock.add_launch(distinct.time_us(found))
        if distinct.fault:
            lines = (line for found in distinct.run.findings for line in finding_lines(found))
            raise KernelError("\n".join([f"{distinct.run.title} failed.", *lines]), distinct.fault)

    def _launch(
        self, launch: Launch, places: dict[str, Place]
    ) -> tuple[DistinctLaunch, L2Contents]:
        kernel = self._kernel(launch)
        arrays = {name: a for name, a in launch.arrays.items() if a.size <= MAX_ELEMENTS}
        key, timed = kernel.for_timing(arrays)  # before the kernel changes them
        branches, fault = None, None
        if self.values:
            execution = self._compute(kernel, timed, places)
            branches, fault = execution.branches, execution.fault
            leave_maps(self, kernel.decoded, places, execution)
            if isinstance(timed, InputError) and kernel.replayer and not fault:
                timed = replace(kernel.replayer, observed=execution.observed)
                key = tuple(execution.observed.items())
        elif not compute_set_up(self, kernel.decoded, places):
            for name in places.keys() & kernel.effects.written:
                self.memory.forget(places[name].storage)

        found = L2Contents()
        if not isinstance(timed, InputError):
            self._l2 = self._l2 or L2History(kernel.gpu)
            placed = replace(timed, allocations=self.allocations.of(places))
            found = self._l2.found_by(placed)
            self._l2.add(placed, kernel.effects.written)

        earlier = kernel.launches.setdefault((key, fault), [])
        for distinct in earlier:
            if distinct.went_as(branches or never):
                return distinct, found
        if isinstance(timed, InputError):
            distinct = untimed(kernel.decoded, kernel.gpu, kernel.params, timed)
        else:
            distinct = judge(replace(timed, found=found), kernel.gpu, kernel.params, branches)
        earlier.append(with_fault(distinct, fault) if fault else distinct)
        return earlier[-1], found

    def _compute(
        self, kernel: _Kernel, timed: Program | InputError, places: dict[str, Place]
    ) -> Execution:
        if lost := [name for name in kernel.decoded.tensors if name not in places]:
            raise InputError(f"{lost[0]} does not point into a tensor on the GPU.")
        tensors = {name: place.bytes for name, place in places.items()}

        def run() -> Execution:
            if not isinstance(timed, InputError):
                require_computable(timed, kernel.gpu)
            with self.counting(f"Computing {kernel.decoded.name}, clusters") as progress:
                observes = isinstance(timed, InputError) and kernel.replayer
                executable = kernel.observer if observes else kernel.executable
                return executable.run(tensors, kernel.gpu, progress)

        return self._repeats.compute(kernel, tensors, kernel.effects.only_written, run)

    def _kernel(self, launch: Launch) -> _Kernel:
        facts = launch.tensors, launch.tensor_maps, launch.maps_in_memory, launch.scalars
        code = launch.kernel if isinstance(launch.kernel, PtxKernel) else self._hash(launch.kernel)
        key = code, *(tuple(each.items()) for each in facts)
        if key not in self._kernels:
            decoded = decode(launch, self.gpu.arch, self._buffer_names())
            self.translator.restore_sources(decoded)
            gpu = self.gpu
            if not self.is_chosen and decoded.arch not in (None, gpu.arch):
                gpu = load_gpu(REFERENCE_GPU[str(decoded.arch)])
            require_instructions(decoded, gpu, decoded.name)
            self._kernels[key] = _Kernel(decoded, gpu, dict(launch.scalars))
        return self._kernels[key]

    def _buffer_names(self) -> dict[Any, str]:
        """Of all kernels built so far. A watch gives its names when it ends, so start another."""
        self._watching.close()
        names = {buffer: name for each in self._names for buffer, name in each.items()}
        self._names = [names, self._watching.enter_context(watching_allocations())]
        return names
