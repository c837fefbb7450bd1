"""Launching a cubin that has no host code, as Triton's have not, through CUDA's driver."""

import ctypes
import json
from collections.abc import Callable
from ctypes import byref, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import torch

_MAX_DYNAMIC_SHARED_SIZE_BYTES, _CLUSTER_DIMENSION = 8, 4  # CUDA's numbers for two attributes
_WORDS = 16  # of 8 bytes, in the largest parameter, which is a tensor map


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared_bytes", c_uint32),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint32),
    )


@cache
def _library() -> Any:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *args: Any) -> None:
    if status := getattr(_library(), name)(*args):
        text = ctypes.c_char_p()
        _library().cuGetErrorString(status, byref(text))
        raise RuntimeError(f"{name}: {(text.value or b'unknown error').decode()}")


def load_cubin(
    build: Path, arguments: list[dict[str, Any]], tensors: dict[str, Any]
) -> Callable[..., None]:
    """As `Card.load`. torch has made the context, and the launch goes to its default stream."""
    how = json.loads(build.with_suffix(".json").read_bytes())
    module, function = c_void_p(), c_void_p()
    _call("cuModuleLoadData", byref(module), build.with_suffix(".cubin").read_bytes())
    _call("cuModuleGetFunction", byref(function), module, how["name"].encode())
    _call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, how["shared_bytes"])
    cluster = (c_uint32 * 18)(_CLUSTER_DIMENSION, 0, *how["cluster"])  # a CUlaunchAttribute
    sizes = tuple(how["grid"]), (how["threads"], 1, 1), how["shared_bytes"]
    config = _LaunchConfig(*sizes, None, ctypes.addressof(cluster), max(how["cluster"]) > 1)

    # The driver reads as many bytes of each row as its parameter has. The last is for the stamps.
    rows = torch.zeros(len(arguments) + 1, _WORDS, dtype=torch.int64)  # torch aligns to 64 bytes
    pointers = (c_void_p * len(rows))(*(row.data_ptr() for row in rows))
    words = [c_uint64.from_address(row.data_ptr()) for row in rows]
    scratch = []
    for argument, word in zip(arguments, words, strict=False):
        if argument["kind"] == "map":
            _encode(argument, tensors[argument["tensor"]].data_ptr(), word)
        elif argument["kind"] == "tensor":
            word.value = tensors[argument["tensor"]].data_ptr()
        elif argument["kind"] == "scratch" and argument["value"]:
            scratch.append(
                next(iter(tensors.values())).new_empty(argument["value"], dtype=torch.int8)
            )
            word.value = scratch[-1].data_ptr()
        else:
            word.value = argument["value"]

    def launch(stamps: int = 0, _keep_alive: Any = (rows, cluster, scratch)) -> None:
        words[-1].value = stamps
        _call("cuLaunchKernelEx", byref(config), function, pointers, None)

    return launch


def _encode(described: dict[str, Any], address: int, into: c_uint64) -> None:
    rank = len(described["dims"])
    _call(
        "cuTensorMapEncodeTiled",
        *(byref(into), described["dtype"], rank, c_void_p(address + described["offset"])),
        *((c_uint64 * rank)(*described[name]) for name in ("dims", "strides")),
        *((c_uint32 * rank)(*sizes) for sizes in (described["box"], [1] * rank)),
        *(0, described["swizzle"], described["l2_promotion"]),  # no interleave
        int(described.get("fills_with_nan", 0)),
    )
