"""`tvm.tirx.bench` with simulated timers. The real ones need Triton's profiler and a card."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any
from unittest import mock

import tvm

from warpsight.standin.active import innermost

_NAME = "tvm.tirx.bench"
_TIMERS = ("_do_bench_event", "_do_bench_proton", "_do_bench_cudagraph_proton")


def _milliseconds(fn: Callable[[], object], warmup: int = 25, rep: int = 100) -> float:
    """One call is enough: a simulated launch takes the same time whenever it is repeated."""
    stand_in = innermost()
    start = stand_in.clock.now
    fn()
    return 1e3 * stand_in.seconds(start, stand_in.clock.now)


def _import_without_triton() -> Any:
    lacking = [name for name in ("triton", "triton.profiler") if name not in sys.modules]
    sys.modules.update({name: ModuleType(name) for name in lacking})
    try:
        return import_module(_NAME)
    finally:
        for name in lacking:
            del sys.modules[name]


def _unload() -> None:
    sys.modules.pop(_NAME, None)
    vars(tvm.tirx).pop("bench", None)


@contextmanager
def simulated_bench() -> Iterator[None]:
    with ExitStack() as stack:
        if _NAME not in sys.modules:
            stack.callback(_unload)
        bench = _import_without_triton()
        for name in _TIMERS:
            stack.enter_context(mock.patch.object(bench, name, _milliseconds))
        stack.enter_context(mock.patch.object(bench, "_sleep_before_impl", lambda _: None))
        yield
