"""Any kernel of tirx-kernels as a Launch, by running its own benchmark with no GPU.

Nothing is compiled. Calling a kernel only notes its arguments, and the launches of the function
that the benchmark would time are the workload.
"""

import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial, wraps
from types import FunctionType, ModuleType
from typing import Any, NamedTuple
from unittest import mock

from tirx_kernels import runner
from tirx_kernels.tirx_lite.entry import Kernel

from warpsight.kernels.upstream.configs import load
from warpsight.kernels.upstream.cuda_bindings import cuda_bindings
from warpsight.kernels.upstream.libraries import LibraryNeeded, standing_in
from warpsight.kernels.upstream.registry import PACKAGE, registry
from warpsight.kernels.upstream.schedules import schedules
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.failures import describe
from warpsight.sim.frontends.tirx.target import roles_of
from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.launch import Launch
from warpsight.standin.binding import CapturedCall, Place, bind, call_of
from warpsight.standin.device import StandIn
from warpsight.standin.memory import plain_torch
from warpsight.standin.set_up import bind_in_turn
from warpsight.standin.shapes import (
    QUICK,
    THOROUGH,
    Effort,
    ShapesOnly,
    ValuesNeeded,
    seeded_shapes,
)

MAX_DRAWN = 1 << 25  # random scores, of which a benchmark takes the top k as its indices
_CHECKS = re.compile(r"_?(validate|assert|check|compare)(_\w+)?")  # of a kernel's results


class _Timed(BaseException):
    """Ends the benchmark, past any `except Exception` of its own."""


class TooLarge(InputError):
    """The benchmark reads a tensor that was given no values."""


class Bound(NamedTuple):
    launch: Launch
    places: dict[str, Place]  # of its tensors


class Benchmark(NamedTuple):
    set_up: list[Bound]  # the launches that make the inputs of the others
    timed: list[Bound]
    memory: ShapesOnly

    @property
    def workload(self) -> Launch:
        first, *later = (each.launch for each in self.timed)
        return replace(first, then=later)


class BenchmarkCapture(StandIn):
    """The package's benchmarks read no results, and are careless about where a tensor is."""

    memory: ShapesOnly

    def __init__(self, gpu: GpuFile, effort: Effort = QUICK) -> None:
        super().__init__(gpu)
        self.effort = effort
        self.calls: list[CapturedCall] = []

    def prepare_torch(self, stack: ExitStack) -> ShapesOnly:
        memory = seeded_shapes(stack, lambda: None, holds_everything=True, effort=self.effort)
        memory.max_drawn = MAX_DRAWN
        return memory

    def launch(self, func: Any, args: tuple[Any, ...]) -> None:
        with plain_torch():
            self.calls.append(call_of(func, args, self.driver, self.memory))

    def export_library(self) -> None:
        raise LibraryNeeded("a compiled library for a process on each of several GPUs")


def __getattr__(name: str) -> Callable[..., Launch]:
    """Each registered kernel is a factory of this module."""
    if name not in registry():
        raise AttributeError(name)
    return partial(capture_launch, name)


def capture_launch(name: str, /, config: str) -> Launch:
    try:
        return run_benchmark(name, config, QUICK).workload
    except TooLarge:
        return run_benchmark(name, config, THOROUGH).workload


def run_benchmark(name: str, config: str, effort: Effort) -> Benchmark:
    capture = BenchmarkCapture(load_gpu("b200"), effort)
    calls, earlier = capture.calls, list[CapturedCall]()
    roles: dict[str, dict[str, list[int]]] = {}  # by function. `get_kernel` drops what knows them
    build = Kernel.__init__

    def built(kernel: Any, *args: Any) -> None:
        build(kernel, *args)
        roles[kernel.name] = roles_of(kernel)

    def bench(functions: dict[str, Callable[[], object]], **_: Any) -> None:
        """Stands in for TVM's timer, whose first function is the TIRx kernel's."""
        earlier.extend(calls)
        calls.clear()
        next(iter(functions.values()))()
        raise _Timed

    def completed(launch: Launch, places: dict[str, Place]) -> Bound:
        own_roles = roles.get(launch.kernel.attrs.get("global_symbol"), {})
        all_notes = [*launch.notes, *sorted(notes)]
        return Bound(replace(launch, roles=own_roles, notes=all_notes), places)

    notes: set[str] = set()
    functions = {"bench": bench, **schedules(notes)}
    with package_on(capture, name, functions), mock.patch.object(Kernel, "__init__", built):
        try:
            with plain_torch():
                module, params = load(registry()[name], config)
            workload = module.prepare_bench(**params)
            if workload.required_num_gpus > 1:
                raise InputError(f"{name} needs {workload.required_num_gpus} GPUs, not one.")
            with unchecked(calls), suppress(_Timed):
                workload.run_gpu()
        except InputError:
            raise
        except Exception as error:
            kind = TooLarge if isinstance(error, ValuesNeeded) else InputError
            raise kind(f"Without a GPU, {explained(error)}") from error
    if not calls:
        raise InputError(f"The benchmark of {name} launches no TIRx kernel.")
    # An earlier call of a timed kernel only warms up, or checks.
    set_up = [call for call in earlier if not any(call.func.same_as(c.func) for c in calls)]
    with plain_torch():
        return Benchmark(
            [completed(*bind(call, capture.driver, capture.memory)) for call in set_up],
            [completed(*bound) for bound in bind_in_turn(capture, calls)],
            capture.memory,
        )


@contextmanager
def package_on(stand_in: StandIn, name: str, functions: dict[str, Any]) -> Iterator[None]:
    """Lets the code of one kernel run. `functions` stand in for those of libraries."""
    registered, gpu = registry()[name], stand_in.gpu
    if gpu.arch not in registered.archs:
        needs = " or ".join(registered.archs)
        raise InputError(f"{registered.place} needs {needs}, and Warpsight models {gpu.arch}.")
    of_card = {"get_num_sms": lambda: gpu.whole("sm_count"), **cuda_bindings(stand_in.driver)}
    with (
        stand_in.installed(),
        standing_in(of_card | functions),
        mock.patch.dict("os.environ", {runner.PREPARE_CUDA_ARCH_ENV: gpu.arch}),
    ):
        yield


@contextmanager
def unchecked(calls: list[CapturedCall]) -> Iterator[None]:
    """No kernel really runs, so skip the functions that check the results of one."""

    def skipping(check: Callable[..., Any]) -> Callable[..., Any]:
        return wraps(check)(lambda *args, **kwargs: None if calls else check(*args, **kwargs))

    modules: list[ModuleType] = [m for name, m in sys.modules.items() if name.startswith(PACKAGE)]
    with ExitStack() as stack:
        for module in modules:
            for name, value in list(vars(module).items()):
                if isinstance(value, FunctionType) and _CHECKS.fullmatch(name):
                    stack.enter_context(mock.patch.object(module, name, skipping(value)))
        stack.enter_context(mock.patch("torch.testing.assert_close"))
        yield


def explained(error: Exception) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if PACKAGE in f.filename]
    place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else "its benchmark"
    if isinstance(error, LibraryNeeded):
        return f"{place} lacks {error}."
    if isinstance(error, ValuesNeeded):
        return f"{place} lacks the values of a tensor that is too large to compute."
    return f"{place} raises {describe(error)}"
