"""From the arguments of one call of a kernel to a Launch."""

import ctypes
import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
import tvm_ffi
from msgspec.structs import replace
from tvm import tirx

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Launch, Tensor, TensorMap
from warpsight.standin.driver import Driver, Encoded
from warpsight.standin.memory import Memory, bytes_of

MAP_ALIGNMENT = 64  # bytes, of a tensor map in memory
# Narrower integers are nearly always quantised data.
_STEERING = (torch.int32, torch.int64, torch.uint32, torch.uint64, torch.int16, torch.bool)


class CapturedCall(NamedTuple):
    func: Any
    args: tuple[Any, ...]


class Place(NamedTuple):
    """Where one of a launch's tensors lies."""

    storage: Any
    start: int  # in bytes, as is the size
    size: int

    @property
    def bytes(self) -> Any:
        return bytes_of(self.storage)[self.start :][: self.size]


class Tensors:
    """The tensors of one launch, by their names in it."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.described: dict[str, Tensor] = {}
        self.places: dict[str, Place] = {}
        self.arrays: dict[str, Any] = {}  # the values of those that may steer the kernel

    def add(self, name: str, tensor: torch.Tensor) -> str:
        self.described[name], self.places[name] = _described(tensor), _place(tensor)
        if tensor.dtype in _STEERING and self.memory.has_values(tensor):
            self.arrays[name] = _in_memory_order(tensor)
        return name

    def around(self, storage: Any, start: int, seen: TensorMap, spare_name: str) -> str:
        """The tensor that holds all that a map sees. If none does, its whole storage is added."""
        bits = bits_of(seen.dtype)
        end = min(start + math.prod(_seen_through(seen).shape) * bits // 8, storage.nbytes())
        for name, (own, first, size) in self.places.items():
            if own is storage and first <= start and end <= first + size:
                return name
        name = seen.tensor or spare_name
        while name in self.described:
            name += "_"
        self.described[name] = Tensor((storage.nbytes() * 8 // bits,), seen.dtype)
        self.places[name] = Place(storage, 0, storage.nbytes())
        return name

    def name_of(self, tensor: torch.Tensor) -> str | None:
        """If the very same bytes have been added."""
        wanted = _place(tensor)
        return next((name for name, place in self.places.items() if place == wanted), None)


def call_of(func: Any, args: tuple[Any, ...], driver: Driver, memory: Memory) -> CapturedCall:
    """Reads the maps now, because the host may free them after the launch."""
    if len(args) != len(func.params):
        names = ", ".join(str(param.name) for param in func.params)
        raise TypeError(
            f"The kernel takes {len(func.params)} arguments ({names}), not {len(args)}."
        )

    def argument(param: Any, arg: Any) -> Any:
        if isinstance(getattr(param.ty, "element_type", None), tirx.TensorMapType):
            return driver.map_at(arg)
        if isinstance(arg, tvm_ffi.Tensor):
            memory.put_on_gpu(arg := torch.from_dlpack(arg))
        return arg

    return CapturedCall(func, tuple(map(argument, func.params, args)))


def require_matching(call: CapturedCall, memory: Memory) -> None:
    """Refuse the arguments that TVM's host code would refuse before a real launch."""
    for param, value in zip(call.func.params, call.args, strict=True):
        if not isinstance(param.ty, tirx.BufferType):
            continue
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"{param.name} must be a tensor, not a {type(value).__name__}.")
        if not memory.is_on_gpu(value):
            raise ValueError(f'{param.name} is on the CPU. Make it with device="cuda".')
        wanted, given = str(param.ty.dtype), str(value.dtype).removeprefix("torch.")
        if bits_of(wanted) < 8 or lanes_of(wanted) > 1:
            continue  # torch has no such type, and holds these in bytes
        if wanted != given:
            raise TypeError(f"{param.name} must be a tensor of {wanted}, not of {given}.")
        shape = [int(n) if isinstance(n, tirx.IntImm) else None for n in param.ty.shape]
        pairs = zip(shape, value.shape, strict=False)
        if len(shape) != value.ndim or any(n not in (None, size) for n, size in pairs):
            declared = ", ".join(map(str, param.ty.shape))
            raise ValueError(
                f"{param.name} must have the shape [{declared}], not {list(value.shape)}."
            )
        if not value.is_contiguous() and not param.ty.strides:
            raise ValueError(f"{param.name} must be contiguous. Pass {param.name}.contiguous().")


def bind(call: CapturedCall, driver: Driver, memory: Memory) -> tuple[Launch, dict[str, Place]]:
    """The Launch, and the place of each of its tensors that the stand-in can find."""
    given = Tensors(memory)
    tensors, places, arrays = given.described, given.places, given.arrays
    maps: dict[str, TensorMap] = {}
    scalars: dict[str, int | float] = {}
    names: dict[int, str] = {}  # of the tensor at each address
    encoded = {}

    def place(name: str, address: int, size: int | None) -> None:
        if found := memory.locate(address):
            room = found[0].nbytes() - found[1]
            size = room if size is None else min(size, room)
            places[name] = Place(*found, max(size, places[name].size if name in places else 0))

    for param, value in zip(call.func.params, call.args, strict=True):
        name = str(param.name)
        if isinstance(value, Encoded):
            encoded[name] = value
        elif isinstance(value, torch.Tensor):
            names.setdefault(memory.address(value), given.add(name, value))
        elif isinstance(value, int | float | np.number):
            scalars[name] = float(value) if isinstance(value, float | np.floating) else int(value)
            if type(param.ty).__name__ == "PointerType":
                place(name, int(value), None)
        elif isinstance(value, ctypes.c_void_p):
            place(name, value.value or 0, None)
        elif value is not None:
            raise InputError(f"The kernel is given {name} as a {type(value).__name__}.")
    for name, found in encoded.items():
        tensor = names.setdefault(found.address, _name_of_tensor(name, tensors))
        maps[name] = replace(found.described, tensor=tensor)
        seen = _seen_through(found.described)
        tensors.setdefault(tensor, seen)
        place(tensor, found.address, math.prod(seen.shape) * bits_of(seen.dtype) // 8)
    launch = Launch(call.func, tensors=tensors, tensor_maps=maps, scalars=scalars, arrays=arrays)
    if stored := dict(_maps_in_memory(given, driver)):
        launch = dataclasses.replace(launch, maps_in_memory=stored)
    return launch, places


def _maps_in_memory(given: Tensors, driver: Driver) -> Iterator[tuple[tuple[str, int], TensorMap]]:
    """Those in its tensors, from the host or an earlier launch. It adds the tensors they are of."""
    for holder, place in list(given.places.items()) if driver.maps else ():
        described = given.described.get(holder, Tensor((), "uint8"))
        if place.storage.device.type == "meta" or is_float(described.dtype):
            continue
        if not given.memory.holds_values(place.storage):
            continue  # a launch that was not computed may have changed them
        skipped = -place.start % MAP_ALIGNMENT
        held = place.bytes[skipped:]
        words = held[: len(held) - len(held) % 8].view(np.uint64)[:: MAP_ALIGNMENT // 8]
        for position, found in driver.maps_among(words).items():
            if located := given.memory.locate(found.address):
                name = given.around(*located, found.described, f"{holder}.tensor")
                offset = located[1] - given.places[name].start
                at = holder, skipped + position * MAP_ALIGNMENT
                yield at, replace(found.described, tensor=name, offset=offset)


def _place(tensor: torch.Tensor) -> Place:
    start, size = (n * tensor.element_size() for n in (tensor.storage_offset(), _extent(tensor)))
    return Place(tensor.untyped_storage(), start, size)


def _extent(tensor: torch.Tensor) -> int:
    """The elements from a tensor's first to its last, with those that its strides skip."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0


def _described(tensor: torch.Tensor) -> Tensor:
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
