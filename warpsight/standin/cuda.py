"""`torch.cuda` for a card that is not there: its properties, streams and events."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from warpsight.sim.gpu import GpuFile
from warpsight.standin.active import innermost
from warpsight.standin.clock import Moment

_DOING_NOTHING = """
    init synchronize set_device set_stream empty_cache manual_seed manual_seed_all
    reset_peak_memory_stats _sleep
"""
_MARKERS = "nvtx.range_push nvtx.range_pop nvtx.mark profiler.start profiler.stop"


def _answering(value: object) -> Callable[..., Any]:
    return lambda *_, **__: value


class Event:
    def __init__(self, enable_timing: bool = False, *_: Any, **__: Any) -> None:
        self.enable_timing = enable_timing
        self.moment: Moment | None = None

    def record(self, stream: object = None) -> None:
        self.moment = innermost().clock.now

    def elapsed_time(self, end: "Event") -> float:
        """In milliseconds. It refuses what CUDA refuses."""
        if not (self.enable_timing and end.enable_timing):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self.moment is None or end.moment is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return 1e3 * innermost().seconds(self.moment, end.moment)

    wait = synchronize = _answering(None)
    query = _answering(True)


class Stream(nullcontext[None]):
    """Work is done when its call returns, so there is never anything to wait for."""

    cuda_stream, device = 0, torch.device("cuda", 0)

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    wait_event = wait_stream = synchronize = _answering(None)
    query = _answering(True)


_REAL_GENERATOR = torch.Generator


class _AnyGenerator(type(_REAL_GENERATOR)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _REAL_GENERATOR)


class _Generator(_REAL_GENERATOR, metaclass=_AnyGenerator):  # type: ignore[valid-type, misc]
    def __new__(cls, device: object = None) -> Any:
        return super().__new__(cls)

    def __init__(self, device: object = None) -> None:
        """Always the CPU's."""


def _properties(gpu: GpuFile) -> SimpleNamespace:
    major, minor = divmod(int(gpu.arch[3:-1]), 10)
    return SimpleNamespace(
        name=f"NVIDIA {gpu.name} (simulated)",
        major=major,
        minor=minor,
        warp_size=32,
        multi_processor_count=gpu.whole("sm_count"),
        L2_cache_size=gpu.whole("l2_size"),
        shared_memory_per_multiprocessor=gpu.whole("shared_size"),
        shared_memory_per_block_optin=gpu.whole("shared_size") - gpu.whole("shared_reserved"),
        max_threads_per_multi_processor=32 * gpu.whole("sm_warps"),
    )


@contextmanager
def cuda_module(gpu: GpuFile) -> Iterator[None]:
    card, stream = _properties(gpu), Stream()
    profiler = SimpleNamespace(cudaProfilerStart=_answering(0), cudaProfilerStop=_answering(0))
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (card.major, card.minor),
        "get_device_name": card.name,
        "get_device_properties": card,
        "is_current_stream_capturing": False,
        "cudart": profiler,
        **dict.fromkeys((*_DOING_NOTHING.split(), *_MARKERS.split())),
        **dict.fromkeys(("current_stream", "default_stream", "stream", "device"), stream),
    }
    replacements = {f"torch.cuda.{name}": _answering(value) for name, value in answers.items()}
    replacements |= {
        "torch.cuda.Event": Event,
        "torch.cuda.Stream": Stream,
        "torch.Generator": _Generator,
    }
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(mock.patch(name, replacement))
        yield
