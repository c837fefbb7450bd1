"""What to pass for each parameter of a kernel, as plain data that a bundle can hold."""

import math
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tvm
import tvm_ffi
from tvm import tirx

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.errors import InputError, unknown
from warpsight.sim.frontends.arrays import read_array
from warpsight.sim.launch import Launch, Tensor

MAP_ALIGNMENT = 16  # bytes


def describe_arguments(launch: Launch) -> tuple[list[dict[str, Any]], dict[str, Tensor]]:
    """One entry a parameter, and the tensors behind them, in the order of their first use."""
    if launch.then:
        raise InputError(f"This workload has {len(launch.then) + 1} launches. Measure one by one.")
    if launch.maps_in_memory:
        raise InputError("This launch reads tensor maps from memory, which cannot be measured yet.")
    arguments: list[dict[str, Any]] = []
    tensors: dict[str, Tensor] = {}
    for param in launch.kernel.params:
        name = str(param.name)  # a long name comes as an FFI string, which msgspec refuses
        if isinstance(param.ty, tvm.ir.PrimType):
            arguments.append({"kind": "scalar", "value": _scalar(launch, name, param.ty.dtype)})
        elif name in launch.tensor_maps:
            tensor_map = launch.tensor_maps[name]
            tensors[tensor_map.tensor] = _behind_map(launch, name)
            arguments.append({"kind": "map", **msgspec.to_builtins(tensor_map)})
        elif isinstance(param.ty, tirx.BufferType):
            tensors[name] = _buffer(launch, param)
            arguments.append({"kind": "tensor", "tensor": name})
        elif isinstance(getattr(param.ty, "element_type", None), tirx.TensorMapType):
            raise InputError(f"{name} is a tensor map. Describe it in Launch.tensor_maps.")
        else:
            tensors[name] = _stated(launch, name)
            arguments.append({"kind": "pointer", "tensor": name})
    for name in (*launch.outputs, *launch.arrays):
        if name not in tensors:
            raise unknown("tensor", name, tensors)
    return arguments, tensors


def given_arrays(launch: Launch, tensors: dict[str, Tensor]) -> dict[str, Any]:
    """The Launch's arrays, each of which its tensor can hold as it is."""
    arrays = {name: _array(launch, name) for name in launch.arrays}
    for name, array in arrays.items():
        shape, dtype = tensors[name].shape, tensors[name].dtype
        if array.size != math.prod(shape):
            raise InputError(f"{name} has the shape {shape}, and its array has {array.shape}.")
        if not is_float(dtype) and (lost := array[array.astype(dtype) != array]).size:
            raise InputError(f"{name} is a tensor of {dtype}, which cannot hold {lost[0]}.")
    return arrays


def evaluate(expression: Any, launch: Launch) -> int | None:
    """The value of a size that may depend on scalar parameters, or None if they do not fix it."""

    def substitute(var: Any) -> Any:
        known = var.name in launch.scalars
        return tirx.const(launch.scalars[var.name], var.ty.dtype) if known else var

    value = tvm.sym.Analyzer().simplify(tvm_ffi.structural_map(expression, (tirx.Var, substitute)))
    return int(value.value) if isinstance(value, tirx.IntImm) else None


def _scalar(launch: Launch, name: str, dtype: Any) -> int | float:
    if name not in launch.scalars:
        raise InputError(f"The kernel takes a scalar {name}. Give it as {name}=VALUE.")
    value = launch.scalars[name]
    if "float" in str(dtype):
        return float(value)
    if value != int(value):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def _array(launch: Launch, name: str) -> Any:
    given = launch.arrays[name]
    return read_array(name, given) if isinstance(given, str | Path) else np.asarray(given)


def _behind_map(launch: Launch, name: str) -> Tensor:
    """The tensor that a map points into. The kernel may take it as a parameter too."""
    described = launch.tensor_maps[name]
    if not described.is_dense:
        raise InputError(f"Cannot encode {name} again: it has element strides or is interleaved.")
    buffers = {str(p.name): p for p in launch.kernel.params if isinstance(p.ty, tirx.BufferType)}
    if described.tensor in buffers:
        tensor = _buffer(launch, buffers[described.tensor])
    else:
        tensor = _stated(launch, described.tensor)
    size = math.prod(tensor.shape) * bits_of(tensor.dtype) * lanes_of(tensor.dtype) // 8
    if described.offset not in range(0, size, MAP_ALIGNMENT):
        raise InputError(
            f"The offset of {name} must be a multiple of {MAP_ALIGNMENT} within the {size:,} bytes "
            f"of {described.tensor}, not {described.offset}."
        )
    return tensor


def _stated(launch: Launch, name: str) -> Tensor:
    if name in launch.tensors:
        return launch.tensors[name]
    if name in launch.arrays:
        array = _array(launch, name)
        return Tensor(array.shape, array.dtype.name)
    raise InputError(f"The signature leaves the shape of {name} open. State it in Launch.tensors.")


def _buffer(launch: Launch, param: Any) -> Tensor:
    sizes = [evaluate(size, launch) for size in param.ty.shape]
    shape = tuple(size for size in sizes if size is not None)
    if len(shape) < len(sizes):
        shape = _stated(launch, str(param.name)).shape
    return Tensor(shape, str(param.ty.dtype))
