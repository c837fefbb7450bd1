"""The stand-in as Triton's driver. Every private interface of Triton's that we use is here.

Triton compiles for the chosen chip as it would on a card. Where it would load the cubin and launch
it, the PTX goes to the stand-in instead.
"""

import math
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from unittest import mock

import torch
import triton
import triton.testing
from triton._C.libtriton import ir, nvidia, passes
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptx_version_from_options
from triton.compiler.compiler import ASTSource, make_backend
from triton.runtime import _allocation, driver
from triton.runtime.autotuner import Autotuner

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.ptx.kernel import Cubin
from warpsight.sim.gpu import GpuFile
from warpsight.standin.active import innermost
from warpsight.standin.autotune import Tuning
from warpsight.standin.memory import plain_torch
from warpsight.standin.triton_binding import Compiled, bind

REGISTER_FILE, MAX_THREADS = 65536, 1024  # of an SM, and in a CTA


class _Driver:
    """It is also its own `utils`."""

    def __init__(self, gpu: GpuFile) -> None:
        self.gpu, self.utils, self.launcher_cls = gpu, self, _Launcher
        self.capability = int(gpu.arch[3:-1])
        self.tuning: Tuning | None = None  # while the autotuner tries a configuration
        self.tuners: set[Any] = set()

    def get_current_device(self) -> int:
        """Triton keeps compiled kernels by this number, so each chip gets its own."""
        return self.capability

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.capability, 32)

    def get_active_torch_device(self) -> Any:
        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_benchmarker(self) -> Callable[..., Any]:
        return _do_bench

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {
            "max_shared_mem": self.gpu.whole("shared_size") - self.gpu.whole("shared_reserved"),
            "max_num_regs": REGISTER_FILE,
            "multiprocessor_count": self.gpu.whole("sm_count"),
            "warpSize": 32,
        }

    def load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """A module, a function, registers, spilt words, and the most threads that fit."""
        found = _described(cubin)
        warps = REGISTER_FILE // 4 // (32 * (found.registers + -found.registers % 8)) * 4
        return name, found, found.registers, found.spill_bytes // 4, min(32 * warps, MAX_THREADS)

    def unload_module(self, module: object) -> None:
        """Nothing was loaded."""

    def try_configuration(self, tuner: Any, call: Callable[[], None], **_: Any) -> list[float]:
        """For the autotuner: the launches are only simulated, and leave no trace."""
        self.tuners.add(tuner)
        self.tuning = Tuning(innermost())
        try:
            call()
            return [self.tuning.milliseconds] * 3
        finally:
            self.tuning = None


class _Launcher:
    """Triton makes one for each kernel that it has compiled."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self.source, self.metadata = source, metadata

    def __call__(self, x: int, y: int, z: int, stream: int, cubin: Cubin, *rest: Any) -> None:
        metadata, grid = self.metadata, (int(x), int(y), int(z))
        if not math.prod(grid):
            return
        if size := math.prod(grid) * metadata.num_ctas * metadata.global_scratch_size:
            # Only so that it fails as on a card, if the program has set no allocator.
            _allocation._allocator.get()(size, metadata.global_scratch_align, stream)
        with plain_torch():
            launch, places = bind(self._compiled(cubin), grid, rest[4:], innermost().memory)
            (driver.active.tuning or innermost()).submit(launch, places)

    @cache  # noqa: B019  (Triton keeps its kernels for good too)
    def _compiled(self, cubin: Cubin) -> Compiled:
        metadata = self.metadata
        cached = triton.runtime.cache.get_cache_manager(metadata.hash)
        files = cached.get_group(f"{self.source.name[:150]}.json")
        by_kind = {Path(name).suffix: Path(path) for name, path in files.items()}
        if ".ptx" not in by_kind:
            raise InputError("Warpsight reads Triton's PTX. Unset TRITON_STORE_BINARY_ONLY.")
        return Compiled(
            name=metadata.name,
            ptx=by_kind[".ptx"].read_text(),
            allocated=_with_allocations(by_kind[".ttgir"], metadata),
            gluon="" if ".ttir" in by_kind else by_kind[".source"].read_text(),
            signature=self.source.signature,
            descriptors=metadata.tensordesc_meta or [],
            warps=metadata.num_warps,
            ctas=metadata.num_ctas,
            shared_bytes=metadata.shared,
            scratch_bytes=metadata.global_scratch_size,
            library=str(Path(triton.__file__).parent),
            compiler=f"Triton {triton.__version__}",
            cubin=cubin,
            assemble=cache(partial(_assemble, metadata)),
        )


def warm_up() -> None:
    """What Triton does once in a process, at its first launch. It takes over half a second."""
    import_module("triton.experimental.gluon.nvidia.hopper")  # to recognise its descriptors
    triton.runtime.cache.triton_key()  # a hash of the whole compiler


def _described(cubin: bytes) -> Cubin:
    with NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    figures = {name: int(value) for name, value in re.findall(r"(REG|STACK):(\d+)", usage)}
    return Cubin(cubin, figures["REG"], figures["STACK"])


def _assemble(metadata: Any, ptx: str) -> Cubin:
    """With the ptxas and the options that Triton itself used."""
    target = metadata.target
    return _described(make_backend(target).make_cubin(ptx, {}, metadata, target.arch))


def _with_allocations(ttgir: Path, metadata: Any) -> str:
    """Triton keeps its IR from before it lays out warps and shared memory, so do that again."""
    context, capability = ir.context(), metadata.target.arch
    ir.load_dialects(context)
    nvidia.load_dialects(context)
    module, manager = ir.parse_mlir_module(str(ttgir), context), ir.pass_manager(context)
    passes.ttgpuir.add_combine_tensor_select_and_if(manager)
    passes.ttgpuir.add_allocate_warp_groups(manager)
    passes.convert.add_scf_to_cf(manager)
    passes.gluon.add_inliner(manager)
    version = get_ptx_version_from_options(metadata, capability)
    nvidia.passes.ttgpuir.add_allocate_shared_memory_nv(manager, capability, version)
    manager.run(module, "allocate")
    return str(module)


def _do_bench(
    fn: Callable[[], object],
    *_: Any,
    quantiles: list[float] | None = None,
    return_mode: str = "mean",
    warm: bool = False,
    **__: Any,
) -> float | list[float]:
    milliseconds: float = innermost().benchmark(fn, warm)
    if quantiles and len(quantiles) > 1:
        return [milliseconds] * len(quantiles)
    return [milliseconds] if return_mode == "all" and not quantiles else milliseconds


class _Cublas:
    """Triton's wrapper of cuBLAS, which its tutorials hold their kernels against."""

    def __init__(self, workspace: Any) -> None:
        """It needs none."""

    def matmul(self, a: Any, b: Any, c: Any) -> None:
        c.copy_(a.float() @ b.float().T)


@contextmanager
def triton_on(gpu: GpuFile) -> Iterator[None]:
    ours, hash_of = _Driver(gpu), ASTSource.hash

    def hash_with_file(source: Any) -> str:
        """Or Triton's cache gives a copy of a kernel the PTX that names the other file's lines."""
        return f"{hash_of(source)}-{source.fn.fn.__code__.co_filename}"

    replacements = [
        (driver, "_active", ours),
        (nvidia.cublas, "CublasLt", _Cublas),
        (ASTSource, "hash", hash_with_file),
        (triton.testing, "do_bench", _do_bench),
        (triton.testing, "do_bench_cudagraph", partial(_do_bench, warm=True)),
        (Autotuner, "do_bench", property(lambda tuner: partial(ours.try_configuration, tuner))),
        # A choice by simulation must not be found on the disk by a run on a real card.
        (Autotuner, "check_disk_cache", lambda tuner, key, configs, bench: bench()),
    ]
    with ExitStack() as stack:
        for owner, name, replacement in replacements:
            stack.enter_context(mock.patch.object(owner, name, replacement))
        try:
            yield
        finally:
            for tuner in ours.tuners:  # the next GPU makes its own choices
                tuner.cache.clear()
