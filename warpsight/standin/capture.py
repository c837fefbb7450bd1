"""Code that launches kernels, as a KERNEL: run it, and note its launches without computing them."""

import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from unittest import mock

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx import target
from warpsight.sim.frontends.tirx.old_spellings import is_users
from warpsight.sim.frontends.tirx.tracer import decode
from warpsight.sim.gpu import REFERENCE_GPU, GpuFile, load_gpu
from warpsight.sim.launch import Launch, Param
from warpsight.standin.clock import Moment
from warpsight.standin.device import StandIn
from warpsight.standin.effects import effects_of

if TYPE_CHECKING:
    from warpsight.standin.binding import Place
    from warpsight.standin.memory import Memory

MAX_LAUNCHES = 100  # in a workload, each of which is traced and simulated


class _ReadsResult(BaseException):
    """Ends the user's code, past any `except Exception` of its own."""


class Capture(StandIn):
    def __init__(self, gpu: GpuFile) -> None:
        super().__init__(gpu)
        self.launches: list[Launch] = []
        self.notices: dict[str, None] = {}

    def tell(self, notice: str) -> None:
        self.notices[notice] = None

    def prepare_torch(self, stack: ExitStack) -> "Memory":
        from warpsight.standin.shapes import seeded_shapes

        torch = sys.modules["torch"]
        compare = torch.testing.assert_close

        def assert_close(*args: Any, **kwargs: Any) -> None:
            self._stop_if_launched()
            compare(*args, **kwargs)

        stack.enter_context(mock.patch.object(torch.testing, "assert_close", assert_close))
        # TVM's own tensors are not followed, so any of them may hold a result.
        tvm_tensor = import_module("tvm.runtime").Tensor
        to_numpy = tvm_tensor.numpy

        def numpy(tensor: Any) -> Any:
            self._stop_if_launched()
            return to_numpy(tensor)

        stack.enter_context(mock.patch.object(tvm_tensor, "numpy", numpy))
        return seeded_shapes(stack, self._stop_if_launched)

    def submit(self, launch: Launch, places: "dict[str, Place]") -> None:
        from warpsight.standin.set_up import compute_set_up  # it loads torch

        if len(self.launches) == MAX_LAUNCHES:
            raise InputError(
                f"The code makes more than {MAX_LAUNCHES} launches before it reads a result. "
                "Name a function that makes fewer, or use `warpsight run`."
            )
        # Copies, because the host may change its tensors for the next launch.
        launch = replace(launch, arrays={k: array.copy() for k, array in launch.arrays.items()})
        decoded = decode(launch, self.gpu.arch)
        if not compute_set_up(self, decoded, places):
            for name in places.keys() & effects_of(decoded).written:
                self.memory.forget(places[name].storage)
        self.launches.append(replace(launch, allocations=self.allocations.of(places)))

    def seconds(self, start: Moment, end: Moment) -> float:
        self._stop_if_launched()
        return super().seconds(start, end)

    def _stop_if_launched(self) -> None:
        if self.launches:
            raise _ReadsResult

    def watch(self, code: Callable[[], Any]) -> target.Outcome:
        """Run some of the user's code, until it ends or first reads a result."""
        self.launches, result, note = [], None, ""
        try:
            result = code()
        except _ReadsResult as stop:
            frames = [f for f in traceback.extract_tb(stop.__traceback__) if is_users(f.filename)]
            place = (
                f" at {PurePath(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
            )
            note = f"The code was stopped{place}, where it first reads a result."
        return target.Outcome(result, self.launches, " ".join([*self.notices, note]).strip())


def load_launch(where: str, params: Mapping[str, Param], arch: str | None = None) -> Launch:
    """As the front end's, and the code that `where` names may launch its kernels itself."""
    # The catalogue's TIRx factories launch nothing.
    if where.startswith("warpsight.") and not where.startswith("warpsight.kernels.triton."):
        return target.load_launch(where, params)
    capture = _capture_on(arch)
    with capture.installed():
        return target.load_launch(where, params, capture.watch)


def as_launch(kernel: Any, params: Mapping[str, Param], name: str, arch: str) -> Launch:
    """As the front end's, and `kernel` may be a function that launches kernels."""
    capture = _capture_on(arch)
    with capture.installed():
        return target.as_launch(kernel, params, name, watch=capture.watch)


def _capture_on(arch: str | None) -> Capture:
    return Capture(load_gpu(REFERENCE_GPU[arch] if arch else "b200"))
