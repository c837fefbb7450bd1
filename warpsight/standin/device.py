"""What every stand-in does: take the GPU's place in torch, TVM and Triton, and give it back."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from unittest import mock

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.imports import once_imported
from warpsight.sim.frontends.languages import wrong_triton
from warpsight.sim.gpu import GpuFile
from warpsight.sim.launch import Launch
from warpsight.standin.active import in_charge, is_innermost
from warpsight.standin.allocations import Allocations
from warpsight.standin.bench import loading_torch_first, simulated_bench
from warpsight.standin.clock import Clock, Moment
from warpsight.standin.compiler import tvm_on
from warpsight.standin.driver import Driver, listening

if TYPE_CHECKING:
    from warpsight.standin.binding import Place
    from warpsight.standin.memory import Memory


class StandIn(ABC):
    memory: "Memory"  # from the moment that torch is loaded

    def __init__(self, gpu: GpuFile) -> None:
        self.gpu, self.driver, self.clock = gpu, Driver(), Clock(self.tell)
        self.allocations = Allocations()

    def launch(self, func: Any, args: tuple[Any, ...]) -> None:
        """The code calls a compiled PrimFunc."""
        from warpsight.standin.binding import bind, call_of, require_matching  # these load torch
        from warpsight.standin.memory import plain_torch

        with plain_torch():
            call = call_of(func, args, self.driver, self.memory)
            require_matching(call, self.memory)
            self.submit(*bind(call, self.driver, self.memory))

    def submit(self, launch: Launch, places: "dict[str, Place]") -> None:
        """A launch in either language. It is called in `plain_torch`."""
        raise InputError(f"{launch.kernel.name} is no TIRx kernel.")

    @abstractmethod
    def prepare_torch(self, stack: ExitStack) -> "Memory":
        """Make the memory, and put on `stack` whatever else this stand-in changes in torch."""

    def tell(self, notice: str) -> None:  # noqa: B027
        """Something that the user should know about a result."""

    def benchmark(self, call: Callable[[], object], warm: bool = False) -> float:
        """In milliseconds. One call is enough, since simulated times have no noise."""
        if warm:
            call()
        else:
            self.clock.add_torch_call()  # the one with which a benchmark flushes L2
        start = self.clock.now
        call()
        return 1e3 * self.seconds(start, self.clock.now)

    def seconds(self, start: Moment, end: Moment) -> float:
        """The code reads one of the GPU's timers."""
        return self.clock.seconds(start, end)

    def export_library(self) -> None:
        raise InputError("The virtual GPU compiles nothing, so it has no library to export.")

    @contextmanager
    def installed(self) -> Iterator[None]:
        with (
            in_charge(self),
            tvm_on(self.gpu),
            listening(self.driver),
            loading_torch_first(),
            ExitStack() as stack,
            # torch takes seconds to load, and most files that only build a kernel never need it.
            once_imported("torch", lambda: self._enter_torch(stack)),
            once_imported("triton", lambda: self._enter_triton(stack)),
        ):
            yield

    def _enter_torch(self, stack: ExitStack) -> None:
        from warpsight.standin.cuda import cuda_module
        from warpsight.standin.tensors import cuda_tensors

        stack.enter_context(simulated_bench())
        stack.enter_context(cuda_module(self.gpu))
        self.memory = self.prepare_torch(stack)
        stack.enter_context(cuda_tensors(self.memory, self.clock, lambda: is_innermost(self)))

    def _enter_triton(self, stack: ExitStack) -> None:
        triton = sys.modules["triton"]
        if refusal := wrong_triton(triton.__version__):  # torch may import it for TIRx code too
            stack.enter_context(mock.patch.object(triton.JITFunction, "run", side_effect=refusal))
            return
        from warpsight.standin.triton_driver import triton_on

        stack.enter_context(triton_on(self.gpu))
