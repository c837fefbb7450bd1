"""Verifying a kernel of tirx-kernels: its own test runs on the stand-in GPU, and decides.

A test that passes is run once more, with the signs of the kernel's results flipped. If it still
passes, it compares them with nothing, and the kernel does not count as right.
"""

import importlib
import math
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType
from typing import Any, NamedTuple
from unittest import SkipTest, mock

import numpy as np
import torch

from warpsight import InputError, KernelError, Launch
from warpsight.kernels.upstream.capture import BenchmarkCapture, explained, package_on, unchecked
from warpsight.kernels.upstream.configs import configs_of, load
from warpsight.kernels.upstream.libraries import LIBRARIES, SHAPES, LibraryNeeded
from warpsight.kernels.upstream.registry import PACKAGE, labels, registry
from warpsight.sim.errors import SteeredByData
from warpsight.sim.frontends.arrays import MAX_ELEMENTS, checked_arrays
from warpsight.sim.frontends.tirx.lines import quick_lines
from warpsight.sim.frontends.tirx.tracer import decode
from warpsight.sim.gpu import load_gpu
from warpsight.sim.ir.passes.timing import for_timing
from warpsight.sim.values.execution import Executable, require_computable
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
_FORMULA = re.compile(r"_?(\w*oracle|reference_outputs)")
_LIBRARY_TWIN = re.compile(r"_?compile_reference")
# The tests of sparse prefill have 4,096 queries at the least, and each query is worked on alone.
MAX_SIZES = {"s_q": 32}


class Outcome(NamedTuple):
    config: str
    verdict: str
    remark: str = ""


class Computing(StandIn):
    """It computes each launch, and neither times nor checks it."""

    def __init__(self) -> None:
        super().__init__(load_gpu("b200"))
        self.results: list[dict[str, Any]] = []  # of each launch: the bytes of what it writes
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
            raise KernelError(f"{fault.file}:{fault.line}: {fault.message}")
        leave_maps(self, decoded, places, execution)
        self.results.append({name: tensors[name].copy() for name in effects.written})


class Spoiling(StandIn):
    """It gives each launch an earlier run's results, with the sign of every float flipped."""

    def __init__(self, results: list[dict[str, Any]]) -> None:
        super().__init__(load_gpu("b200"))
        self._results = iter(results)

    def prepare_torch(self, stack: ExitStack) -> Memory:
        return Memory()

    def submit(self, launch: Launch, places: dict[str, Place]) -> None:
        for name, result in next(self._results).items():
            whole = slice(len(result) // 4 * 4)
            old, new = (each[whole].view(np.uint32) for each in (places[name].bytes, result))
            changed = (old ^ new) & 0x7FFF_7FFF != 0
            old[changed] = new[changed] ^ 0x8000_8000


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


def lacks_reference(name: str) -> Outcome | None:
    """A quick look, with no values. None if the test gets as far as that allows with no library."""
    capture, config = BenchmarkCapture(load_gpu("b200")), {}
    try:
        with package_on(capture, name, _NO_SHAPES), quick_lines():
            with plain_torch():
                module, _ = load(registry()[name], (*labels(name), "first")[0])
            with unchecked(capture.calls):
                _run_test(module, config := smallest(module))
    except Exception as error:
        outcome = _outcome_of(error, config)
        return outcome if outcome.verdict == NO_REFERENCE or not config else None
    return None


def verify(name: str) -> Outcome:
    computing, config = Computing(), {}
    try:
        with package_on(computing, name, _NO_SHAPES), quick_lines():
            with plain_torch():
                module = importlib.import_module(registry()[name].module)
            _run_test(module, config := smallest(module))
    except Exception as error:
        return _outcome_of(error, config)
    label, cuts = config.get("label", "default"), _cuts(config)
    try:
        with package_on(Spoiling(computing.results), name, _NO_SHAPES), quick_lines():
            _run_test(module, config)
    except AssertionError as error:
        print(f"With flipped signs, {explained(error)}"[:400], file=sys.stderr)
        return Outcome(label, RIGHT, " ".join(f"With `{k}` cut to {v}." for k, v in cuts.items()))
    return Outcome(label, NO_REFERENCE, "Without a GPU library, its test passes wrong results too.")


def _cuts(config: dict[str, Any]) -> dict[str, int]:
    return {key: most for key, most in MAX_SIZES.items() if config.get(key, 0) > most}


def _run_test(module: ModuleType, config: dict[str, Any]) -> None:
    torch.manual_seed(0)
    with _without_library_twin():
        module.run_test(
            **{key: value for key, value in config.items() if key != "label"} | _cuts(config)
        )


@contextmanager
def _without_library_twin() -> Iterator[None]:
    """Some tests hold the kernel against cuDNN's, and both against a formula in torch.

    The kernel's own outputs then take the place of cuDNN's, which leaves the formula.
    """

    def twin(data: dict[str, Any], *_: Any) -> Any:
        def launch() -> None:
            own = [key for key in data if key.startswith("tirx")]
            data.update({key.replace("tirx", "source", 1): data[key] for key in own})

        return launch

    def with_formula(validate: Any) -> Any:
        return lambda *args, **options: validate(*args, **options | {"with_oracle": True})

    modules = [module for name, module in sys.modules.items() if name.startswith(PACKAGE)]
    names = [(module, name) for module in modules for name in vars(module)]
    with ExitStack() as stack:
        if any(_FORMULA.fullmatch(name) for _, name in names):
            for module, name in names:
                if _LIBRARY_TWIN.fullmatch(name):
                    stack.enter_context(mock.patch.object(module, name, twin))
                elif name == "validate_outputs":  # a test may leave the formula out
                    validate = with_formula(module.validate_outputs)
                    stack.enter_context(mock.patch.object(module, name, validate))
        yield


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
