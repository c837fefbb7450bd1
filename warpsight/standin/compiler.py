"""TVM with the stand-in as its GPU: `tvm.compile`, the "cuda" target and `tvm.cuda()`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import tvm
from tvm.runtime.module import BenchmarkResult

from warpsight.sim.gpu import GpuFile
from warpsight.standin.active import innermost


class CompiledModule:
    """What `tvm.compile` returns: a module of functions, which is also its only function."""

    def __init__(self, source: Any, really_compile: Callable[[], Any]) -> None:
        named = source.functions.items() if isinstance(source, tvm.IRModule) else ()
        self.functions = {str(name.name_hint): func for name, func in named} or {"main": source}
        self.mod, self._really_compile = self, really_compile

    def __getitem__(self, name: str) -> Callable[..., None]:
        by_symbol = {str(f.attrs.get("global_symbol")): f for f in self.functions.values()}
        func = self.functions.get(name) or by_symbol.get(name)
        if func is None and name != "main":
            raise AttributeError(f"The module has no function {name!r}.")
        func = func or next(iter(self.functions.values()))
        return lambda *args: innermost().launch(func, args)

    def __call__(self, *args: Any) -> None:
        self["main"](*args)

    def jit(self, **_: Any) -> "CompiledModule":
        return self

    @property
    def imports(self) -> Any:
        """The CUDA source, which TVM can write with no GPU."""
        return self._really_compile().mod.imports

    def export_library(self, *_: Any, **__: Any) -> None:
        innermost().export_library()

    def time_evaluator(self, name: str, *_: Any, repeat: int = 1, **__: Any) -> Callable[..., Any]:
        def evaluate(*args: Any) -> Any:
            milliseconds = innermost().benchmark(lambda: self[name](*args), warm=True)
            return BenchmarkResult([milliseconds / 1e3] * repeat)

        return evaluate

    get_function = __getattr__ = __getitem__


class _Device:
    """What `tvm.cuda()` gives. Tensors that are made on it are the CPU's."""

    exist, type, index, warp_size = True, "cuda", 0, 32

    def __init__(self, gpu: GpuFile, index: int = 0) -> None:
        self.device_name = f"NVIDIA {gpu.name} (simulated)"
        self.compute_version = f"{gpu.arch[3:-2]}.{gpu.arch[-2]}"
        self.multi_processor_count = gpu.whole("sm_count")

    def sync(self, stream: object = None) -> None:
        """A launch is over when its call returns."""


def _is_for_gpu(target: Any) -> bool:
    target = target or tvm.target.Target.current(allow_none=True)
    return target is None or tvm.target.Target(target).kind.name == "cuda"


@contextmanager
def tvm_on(gpu: GpuFile) -> Iterator[None]:
    real_compile, real_device = tvm.compile, tvm.device
    make_target, real_empty = tvm.target.Target.__init__, tvm.runtime.empty

    def compile_module(mod: Any, target: Any = None, **options: Any) -> Any:
        really = partial(real_compile, mod, target or tvm.target.Target.current(True), **options)
        return CompiledModule(mod, really) if _is_for_gpu(target) else really()

    def target_with_arch(self: Any, target: Any, host: Any = None) -> None:
        """TVM would ask the card, and without one take it for an sm_50."""
        if isinstance(target, str) and target == "cuda":
            target = {"kind": "cuda"}
        if isinstance(target, dict) and target.get("kind") == "cuda":
            target = {"arch": gpu.arch, **target}
        make_target(self, target, host)

    def device(kind: Any, *index: int) -> Any:
        return _Device(gpu) if str(kind).startswith("cuda") else real_device(kind, *index)

    def empty(shape: Any, dtype: Any = "float32", device: Any = None, mem_scope: Any = None) -> Any:
        return real_empty(shape, dtype, None if isinstance(device, _Device) else device, mem_scope)

    replacements = [
        (tvm, "compile", compile_module),
        (tvm.target.Target, "__init__", target_with_arch),
        *((module, "cuda", partial(_Device, gpu)) for module in (tvm, tvm.runtime)),
        *((module, "device", device) for module in (tvm, tvm.runtime)),
        *((module, "empty", empty) for module in (tvm.runtime, tvm.runtime._tensor)),
    ]
    with ExitStack() as stack:
        for owner, name, replacement in replacements:
            stack.enter_context(mock.patch.object(owner, name, replacement))
        yield
