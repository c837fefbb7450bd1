"""Verifying a kernel of tirx-kernels: its own test runs on the stand-in GPU, and decides.

Where the test calls a GPU library, a formula in torch from `references` takes its place.

A test that passes is run once more, with the signs of the kernel's results flipped. If it still
passes, it compares them with nothing, and the kernel does not count as right.
"""

import importlib
import math
import re
import sys
from contextlib import ExitStack, suppress
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple
from unittest import SkipTest, mock

import numpy as np
import torch
from numpy.typing import NDArray
from references import REFERENCES
from references.reference import Reference

from warpsight import InputError, KernelError, Launch
from warpsight.kernels.upstream.capture import BenchmarkCapture, explained, package_on
from warpsight.kernels.upstream.configs import configs_of, load
from warpsight.kernels.upstream.libraries import LIBRARIES, SHAPES, LibraryNeeded
from warpsight.kernels.upstream.registry import PACKAGE, registry
from warpsight.sim.analysis.wording import listed
from warpsight.sim.errors import SteeredByData
from warpsight.sim.frontends.arrays import MAX_ELEMENTS, checked_arrays
from warpsight.sim.frontends.tirx.lines import quick_lines
from warpsight.sim.frontends.tirx.tracer import decode
from warpsight.sim.gpu import load_gpu
from warpsight.sim.ir.passes.timing import for_timing
from warpsight.sim.ir.program import Program
from warpsight.sim.values.execution import Executable, Execution, require_computable
from warpsight.standin.binding import Place
from warpsight.standin.device import StandIn
from warpsight.standin.effects import effects_of
from warpsight.standin.memory import Memory, plain_torch
from warpsight.standin.repeats import Repeats
from warpsight.standin.set_up import leave_maps

RIGHT, WRONG, TOO_LARGE, CANNOT_RUN = "right", "wrong", "too large", "cannot run"
NO_REFERENCE = "no plain-torch reference"
# A stand-in that gives only shapes is of no use to a test, so calling it raises LibraryNeeded.
_NO_SHAPES = dict.fromkeys(SHAPES.keys() - {"ceil_div", "align"})


class Outcome(NamedTuple):
    config: str
    verdict: str
    remark: str = ""


class Result(NamedTuple):
    """Of one launch."""

    decoded: Program
    execution: Execution
    written: dict[str, NDArray[np.uint8]]


class Computing(StandIn):
    """It computes each launch, and neither times nor checks it."""

    def __init__(self) -> None:
        super().__init__(load_gpu("b200"))
        self.results: list[Result] = []
        self._repeats = Repeats()
        self._executables: dict[str, Executable] = {}

    def prepare_torch(self, stack: ExitStack) -> Memory:
        return Memory()

    def submit(self, launch: Launch, places: dict[str, Place]) -> None:
        decoded = decode(launch, self.gpu.arch)
        if (key := repr(decoded)) not in self._executables:
            with suppress(SteeredByData):
                small = {name: a for name, a in launch.arrays.items() if a.size <= MAX_ELEMENTS}
                arrays = checked_arrays(small, decoded.tensors)
                require_computable(for_timing(decoded, arrays), self.gpu)
            self._executables[key] = Executable(decoded)
        tensors, effects = {name: p.bytes for name, p in places.items()}, effects_of(decoded)
        execution = self._repeats.compute(
            key, tensors, (), lambda: self._executables[key].run(tensors, self.gpu)
        )
        if fault := execution.fault:
            raise KernelError(f"{fault.file}:{fault.line}: " * bool(fault.file) + fault.message)
        leave_maps(self, decoded, places, execution)
        written = {name: tensors[name].copy() for name in effects.written}
        self.results.append(Result(decoded, execution, written))


class Spoiling(StandIn):
    """It gives each launch an earlier run's results, with the sign of every float flipped."""

    def __init__(self, results: list[Result]) -> None:
        super().__init__(load_gpu("b200"))
        self._results = iter(results)

    def prepare_torch(self, stack: ExitStack) -> Memory:
        return Memory()

    def submit(self, launch: Launch, places: dict[str, Place]) -> None:
        decoded, execution, written = next(self._results)
        for name, result in written.items():
            whole = slice(len(result) // 4 * 4)
            old, new = (each[whole].view(np.uint32) for each in (places[name].bytes, result))
            changed = (old ^ new) & 0x7FFF_7FFF != 0
            places[name].bytes[:] = result
            old[changed] ^= 0x8000_8000
        leave_maps(self, decoded, places, execution)


def smallest(module: ModuleType) -> dict[str, Any]:
    """The configuration whose sizes have the least product. The package does not rank them."""

    def size(value: object) -> int:
        if isinstance(value, list | tuple):
            return sum(map(size, value)) or 1
        return max(value, 1) if type(value) is int else 1

    return min(
        getattr(module, "CONFIGS", None) or configs_of(module),
        key=lambda config: math.prod(size(v) for key, v in config.items() if "seed" not in key),
    )


def smallest_label(name: str) -> str:
    with package_on(BenchmarkCapture(load_gpu("b200")), name, {}), plain_torch():
        return str(smallest(importlib.import_module(registry()[name].module))["label"])


def verify(name: str) -> Outcome:
    reference, computing, config = REFERENCES.get(name, Reference()), Computing(), {}
    library = _NO_SHAPES | dict(reference.library)
    try:
        with package_on(computing, name, library), quick_lines():
            with plain_torch():
                module, config = _test_of(name, reference)
            _run_test(module, config, reference)
    except Exception as error:
        return _outcome_of(error, config)
    label = config.get("label", "default")
    try:
        with package_on(Spoiling(computing.results), name, library), quick_lines():
            _run_test(module, config, reference)
    except (AssertionError, IndexError) as error:  # a spoiled index may point outside its tensor
        print(f"With flipped signs, {explained(error)}"[:400], file=sys.stderr)
        sizes = listed(f"`{key}={size}`" for key, size in reference.resized.items())
        return Outcome(label, RIGHT, f"With {sizes}. " * bool(reference.resized) + reference.remark)
    return Outcome(label, NO_REFERENCE, "Without a GPU library, its test passes wrong results too.")


def _test_of(name: str, reference: Reference) -> tuple[ModuleType, dict[str, Any]]:
    if reference.config:
        module, config = load(registry()[name], reference.config)
        return module, config | {"label": reference.config}
    module = importlib.import_module(registry()[name].module)
    return module, smallest(module)


def _run_test(module: ModuleType, config: dict[str, Any], reference: Reference) -> None:
    for helpers in reference.imports:
        importlib.import_module(f"{PACKAGE}.{helpers}")
    with ExitStack() as stack:
        for each in [m for name, m in sys.modules.items() if name.startswith(PACKAGE)]:
            unchanged = SimpleNamespace(**vars(each))
            for name in reference.test.keys() & vars(each).keys():
                stand_in = partial(reference.test[name], unchanged)
                stack.enter_context(mock.patch.object(each, name, stand_in))
        torch.manual_seed(0)
        params = {key: value for key, value in config.items() if key != "label"}
        module.run_test(**params | dict(reference.resized))


def _outcome_of(error: Exception, config: dict[str, Any]) -> Outcome:
    label, causes = config.get("label", ""), (error, error.__cause__, error.__context__)
    for cause in causes:
        if isinstance(cause, LibraryNeeded) and re.search("cuInit|several GPUs", str(cause)):
            return Outcome(label, CANNOT_RUN, "Its test starts a process on each real GPU.")
        if isinstance(cause, LibraryNeeded):
            return Outcome(label, NO_REFERENCE, f"Its test needs {cause}.")
        if isinstance(cause, ModuleNotFoundError):
            return Outcome(label, NO_REFERENCE, f"Its test needs {cause.name}.")
    if isinstance(error, AttributeError) and getattr(error.obj, "__name__", "") in LIBRARIES:
        return Outcome(label, NO_REFERENCE, f"Its test needs the files of {error.obj.__name__}.")
    if isinstance(error, InputError):
        return Outcome(label, TOO_LARGE if "largest" in str(error) else CANNOT_RUN, str(error))
    if isinstance(error, SkipTest):
        verdict = NO_REFERENCE if "reference" in str(error) else CANNOT_RUN
        return Outcome(label, verdict, f"Its test skips itself: {str(error).partition(':')[0]}.")
    is_wrong = isinstance(error, AssertionError | KernelError)
    return Outcome(label, WRONG if is_wrong else CANNOT_RUN, explained(error))
