"""From the arguments of one call of a kernel to a Launch."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
import torch
from msgspec.structs import replace
from tvm import tirx

from warpsight.kernels.upstream.absent_gpu import Heap
from warpsight.kernels.upstream.driver import Driver, Encoded
from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Launch, Tensor, TensorMap

# Narrower integers are nearly always quantised data.
_STEERING = (torch.int32, torch.int64, torch.uint32, torch.uint64, torch.int16, torch.bool)


class CapturedCall(NamedTuple):
    func: Any
    args: tuple[Any, ...]


def call_of(func: Any, args: tuple[Any, ...], driver: Driver) -> CapturedCall:
    """Reads the maps now, because the host may free them after the launch."""
    kinds = (getattr(param.ty, "element_type", None) for param in func.params)
    is_map = (isinstance(kind, tirx.TensorMapType) for kind in kinds)
    pairs = zip(is_map, args, strict=True)
    return CapturedCall(
        func, tuple(driver.map_at(arg) if encoded else arg for encoded, arg in pairs)
    )


def launch_of(call: CapturedCall, heap: Heap, roles: dict[str, list[int]]) -> Launch:
    tensors: dict[str, Tensor] = {}
    maps: dict[str, TensorMap] = {}
    scalars: dict[str, int | float] = {}
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}  # of the tensor at each address
    encoded = {}
    for param, value in zip(call.func.params, call.args, strict=True):
        name = str(param.name)
        if isinstance(value, Encoded):
            encoded[name] = value
        elif isinstance(value, torch.Tensor):
            tensors[name] = _described(param, value)
            names.setdefault(heap.address(value), name)
            if value.dtype in _STEERING and heap.has_values(value):
                arrays[name] = _in_memory_order(value)
        elif isinstance(value, int | float | np.number):
            scalars[name] = value if isinstance(value, float) else int(value)
        elif not isinstance(value, ctypes.c_void_p | None):
            raise InputError(f"The benchmark passes {name} as a {type(value).__name__}.")
    for name, found in encoded.items():
        tensor = names.setdefault(found.address, _name_of_tensor(name, tensors))
        maps[name] = replace(found.described, tensor=tensor)
        tensors.setdefault(tensor, _seen_through(found.described))
    return Launch(
        call.func, tensors=tensors, tensor_maps=maps, scalars=scalars, arrays=arrays, roles=roles
    )


def _extent(tensor: torch.Tensor) -> int:
    """The elements from a tensor's first to its last, with those that its strides skip."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0


def _described(param: Any, tensor: torch.Tensor) -> Tensor:
    dtype = str(tensor.dtype).removeprefix("torch.")
    shape = tuple(tensor.shape) if tensor.is_contiguous() else (_extent(tensor),)
    if bits_of(dtype) != 8 * tensor.element_size() or lanes_of(dtype) > 1:
        dtype = f"uint{8 * tensor.element_size()}"
    return Tensor(shape, dtype)


def _in_memory_order(tensor: torch.Tensor) -> Any:
    """It shares the tensor's memory, which is how the tracer knows one that two launches use."""
    whole = tensor if tensor.is_contiguous() else tensor.as_strided((_extent(tensor),), (1,))
    return whole.numpy()


def _name_of_tensor(map_name: str, taken: dict[str, Tensor]) -> str:
    """For a tensor that only a map points to: "tensor_map_a" gives "a"."""
    noise = ("tensor", "tensormap", "map", "tmap", "tma", "desc")
    short = "_".join(word for word in map_name.split("_") if word not in noise)
    return short if short and short not in taken else f"{map_name}.tensor"


def _seen_through(described: TensorMap) -> Tensor:
    bits = bits_of(described.dtype)
    reach = sum(
        (n - 1) * step for n, step in zip(described.dims[1:], described.strides, strict=True)
    )
    elements = reach * 8 // bits + described.dims[0]
    dense = elements == np.prod(described.dims) and sorted(described.strides) == list(
        described.strides
    )
    return Tensor(described.dims[::-1] if dense else (elements,), described.dtype)
