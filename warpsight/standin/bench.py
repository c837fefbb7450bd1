"""`tvm.tirx.bench` with simulated timers. The real ones need Triton's profiler and a card."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any
from unittest import mock

import tvm

from warpsight.standin.active import innermost

_NAME = "tvm.tirx.bench"
_TIMERS = ("_do_bench_event", "_do_bench_proton", "_do_bench_cudagraph_proton")


def _milliseconds(fn: Callable[[], object], warmup: int = 25, rep: int = 100) -> float:
    return innermost().benchmark(fn)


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


class _TorchFirst(Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == _NAME and "torch" not in sys.modules else None

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[_NAME]  # the stand-in puts the real one in its place
        import_module("torch")


@contextmanager
def loading_torch_first() -> Iterator[None]:
    """The stand-in starts when torch is loaded, which must not be half-way through this module."""
    finders: list[Any] = sys.meta_path
    finders.insert(0, finder := _TorchFirst())
    try:
        yield
    finally:
        finders.remove(finder)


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
