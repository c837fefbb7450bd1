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
from typing import Any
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
from warpsight.standin.binding import CapturedCall, call_of
from warpsight.standin.device import StandIn
from warpsight.standin.memory import Memory, plain_torch
from warpsight.standin.set_up import bind_in_turn
from warpsight.standin.shapes import ValuesNeeded, seeded_shapes

MAX_DRAWN = 1 << 25  # random scores, of which a benchmark takes the top k as its indices
_CHECKS = re.compile(r"_?(validate|assert|check|compare)(_\w+)?")  # of a kernel's results


class _Timed(BaseException):
    """Ends the benchmark, past any `except Exception` of its own."""


class BenchmarkCapture(StandIn):
    """The package's benchmarks read no results, and are careless about where a tensor is."""

    def __init__(self, gpu: GpuFile) -> None:
        super().__init__(gpu)
        self.calls: list[CapturedCall] = []

    def prepare_torch(self, stack: ExitStack) -> Memory:
        memory = seeded_shapes(stack, lambda: None, holds_everything=True)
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
    registered, gpu = registry()[name], load_gpu("b200")
    if gpu.arch not in registered.archs:
        needs = " or ".join(registered.archs)
        raise InputError(f"{registered.place} needs {needs}, and Warpsight models {gpu.arch}.")
    capture = BenchmarkCapture(gpu)
    calls = capture.calls
    roles: dict[str, dict[str, list[int]]] = {}  # by function. `get_kernel` drops what knows them
    build = Kernel.__init__

    def built(kernel: Any, *args: Any) -> None:
        build(kernel, *args)
        roles[kernel.name] = roles_of(kernel)

    libraries = {"bench": partial(_bench, calls), "get_num_sms": lambda: gpu.whole("sm_count")}
    notes: set[str] = set()
    with (
        capture.installed(),
        standing_in(libraries | cuda_bindings(capture.driver) | schedules(notes)),
        mock.patch.object(Kernel, "__init__", built),
        mock.patch.dict("os.environ", {runner.PREPARE_CUDA_ARCH_ENV: gpu.arch}),
    ):
        try:
            with plain_torch():
                module, params = load(registered, config)
            workload = module.prepare_bench(**params)
            if workload.required_num_gpus > 1:
                raise InputError(f"{name} needs {workload.required_num_gpus} GPUs, not one.")
            with _unchecked(calls), suppress(_Timed):
                workload.run_gpu()
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"Without a GPU, {_explained(error)}") from error
    if not calls:
        raise InputError(f"The benchmark of {name} launches no TIRx kernel.")
    with plain_torch():
        launches = [launch for launch, _ in bind_in_turn(capture, calls)]
    first, *later = (
        replace(launch, roles=roles.get(launch.kernel.attrs.get("global_symbol"), {}))
        for launch in launches
    )
    return replace(first, then=later, notes=[*first.notes, *sorted(notes)])


def _bench(calls: list[CapturedCall], functions: dict[str, Callable[[], object]], **_: Any) -> None:
    """Stands in for TVM's timer, whose first function is the TIRx kernel's."""
    calls.clear()  # those were for warming up, or for checking
    next(iter(functions.values()))()
    raise _Timed


@contextmanager
def _unchecked(calls: list[CapturedCall]) -> Iterator[None]:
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


def _explained(error: Exception) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if PACKAGE in f.filename]
    place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else "its benchmark"
    if isinstance(error, LibraryNeeded):
        return f"{place} lacks {error}."
    if isinstance(error, ValuesNeeded):
        return f"{place} lacks the values of a tensor that is too large to compute."
    return f"{place} raises {describe(error)}"
