"""The GPU: all that the runner asks of torch's CUDA side and of TVM's runtime."""

import ctypes
import os
import platform
import subprocess
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from warpsight.kernels.hardware.runner.cuda_driver import load_cubin
from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.kernels.hardware.runner.layout import RUNTIME_LIBRARIES

Call = Callable[[], Any]
FLUSH_BYTES = 256 * 2**20  # twice the largest L2
MARGIN_SECONDS = 0.005  # the profiler drops a kernel that its clock places outside the session
# TVM's encoder must be told these by their CUtensorMapDataType. It has no name for the padded
# types, and would take float4_e2m1fn for a padded one.
NARROW_MAP_TYPES = {
    "float4_e2m1fn": ("float4_e2m1fn", 13),
    "float4_padded": ("float4_e2m1fn", 14),
    "float6_padded": ("uint8", 15),
}
TF32_MAP_TYPE = 11


def local_arch() -> str:
    """The architecture of this machine's GPU, such as "sm_90a"."""
    if not torch.cuda.is_available():
        cause = "finds no CUDA device" if torch.version.cuda else "was built without CUDA"
        raise Unfit(f"No GPU: torch {torch.__version__} {cause}.")
    major, minor = torch.cuda.get_device_capability()
    return f"sm_{major}{minor}" + "a" * (major >= 9)


class Card:
    device = "cuda"

    def __init__(self, bundle: Path) -> None:
        self.arch = local_arch()
        self.name = torch.cuda.get_device_name()
        self._flush = torch.empty(FLUSH_BYTES, dtype=torch.int8, device=self.device)
        self._bundle = bundle
        self.versions = {
            "driver": _driver_version(),
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "cuda": str(torch.version.cuda),
            "cudnn": str(torch.backends.cudnn.version()),
        }

    @cached_property
    def _ffi(self) -> Any:
        """Only TIRx kernels need it."""
        ffi = load_runtime(self._bundle)
        self.versions["apache-tvm-ffi"] = ffi.__version__
        return ffi

    def load(
        self, build: Path, arguments: list[dict[str, Any]], tensors: dict[str, Any]
    ) -> Callable[..., None]:
        """A function that launches `build` on `tensors`. It takes the instruments' parameters."""
        if not build.with_suffix(".so").exists():  # it has no host code
            return load_cubin(build, arguments, tensors)
        # The library holds CUDA source, and asks this callback for its cubin.
        cubin = bytearray(build.with_suffix(".cubin").read_bytes())
        self._ffi.register_global_func("tvm_callback_cuda_compile", lambda *_: cubin, override=True)
        module = self._ffi.load_module(str(build.with_suffix(".so")))
        main = module["main"]
        maps = torch.zeros(len(arguments), 128, dtype=torch.uint8)  # torch aligns to 64 bytes
        values = [self._value(a, tensors, row) for a, row in zip(arguments, maps, strict=True)]

        def launch(*instruments: int, _keep_alive: Any = (module, maps)) -> None:
            main(*values, *instruments)

        return launch

    def _value(self, argument: dict[str, Any], tensors: dict[str, Any], map_storage: Any) -> Any:
        if argument["kind"] == "scalar":
            return argument["value"]
        tensor = tensors[argument["tensor"]]
        if argument["kind"] == "tensor":
            return self._ffi.from_dlpack(tensor)
        if argument["kind"] == "pointer":
            return ctypes.c_void_p(tensor.data_ptr())
        tensor_map = ctypes.c_void_p(map_storage.data_ptr())
        encode = self._ffi.get_global_func("runtime.cuTensorMapEncodeTiled")
        encode(tensor_map, *encoder_arguments(argument, tensor.data_ptr()))
        return tensor_map

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def flush(self) -> None:
        """Push everything out of L2."""
        self._flush.fill_(1)  # zeroing may be a memset, which looks like a library's own

    def time(self, launch_all: Call, calls: int) -> list[float]:
        """The time in µs that the GPU spends on each call that `launch_all` makes after a flush."""
        return split_at_flushes(self.profile(launch_all), calls)

    def profile(self, launch_all: Call) -> list[tuple[str, float]]:
        """The name and the µs of each kernel that `launch_all` launches, in order."""
        from torch.profiler import ProfilerActivity, profile

        self.synchronize()
        with warnings.catch_warnings(action="ignore"):
            with profile(activities=[ProfilerActivity.CUDA]) as profiler:
                time.sleep(MARGIN_SECONDS)
                launch_all()
                time.sleep(MARGIN_SECONDS)
            events = [e for e in profiler.events() if e.device_type.name == "CUDA"]
        events.sort(key=lambda event: event.time_range.start)
        return [(event.name, event.time_range.elapsed_us()) for event in events]


def encoder_arguments(tensor_map: dict[str, Any], tensor_address: int) -> tuple[Any, ...]:
    """What TVM's encoder takes after the map's own address, from a TensorMap's fields."""
    dtype, *forced = NARROW_MAP_TYPES.get(tensor_map["dtype"], [tensor_map["dtype"]])
    forced = [TF32_MAP_TYPE] if tensor_map.get("rounds_to_tf32") else forced
    rank, fill = len(tensor_map["dims"]), int(tensor_map.get("fills_with_nan", 0))
    start = ctypes.c_void_p(tensor_address + tensor_map.get("offset", 0))
    return (
        *(dtype, rank, start),
        *(*tensor_map["dims"], *tensor_map["strides"], *tensor_map["box"]),
        *[1] * rank,  # element strides
        *(0, tensor_map["swizzle"], tensor_map["l2_promotion"], fill),  # no interleave
        *forced,
    )


def split_at_flushes(kernels: list[tuple[str, float]], calls: int) -> list[float]:
    """Sum the profiler's (name, µs) records between flushes, of which the first record is one."""
    times: list[float] = []
    for name, duration in kernels:
        if name == kernels[0][0]:
            times.append(0.0)
        else:
            times[-1] += duration
    if len(times) != calls:
        raise missed_launches(sum(map(bool, times)), calls)
    return times


def missed_launches(seen: int, calls: int) -> Unfit:
    return Unfit(
        f"The profiler saw {seen} of {calls} launches. If another tool such as compute-sanitizer "
        "or ncu is attached, use --check-only."
    )


def load_runtime(bundle: Path) -> Any:
    """tvm_ffi, with TVM's CUDA runtime registered in it."""
    os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"  # or importing it compiles an extension
    try:
        import tvm_ffi

        for library in RUNTIME_LIBRARIES:
            ctypes.CDLL(str(bundle.resolve() / library), ctypes.RTLD_GLOBAL)
    except (ImportError, OSError) as error:
        raise Unfit(
            f"Cannot load TVM's runtime: {error}. It needs apache-tvm-ffi 0.1.16 or a later 0.1, "
            "torch for CUDA 13, and the kind of processor that built the bundle."
        ) from error
    return tvm_ffi


def _driver_version() -> str:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()[0]
    except (OSError, subprocess.CalledProcessError, IndexError):
        return "unknown"
