"""Arrays that a user gives for the integer tensors which steer a kernel."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.dtypes import is_float
from warpsight.sim.errors import InputError, unknown
from warpsight.sim.launch import Tensor

MAX_ELEMENTS = 1 << 24  # a Program holds them as Python integers


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or (
        isinstance(value, str | Path) and str(value).endswith(".npy")
    )


def read_array(name: str, value: Any) -> NDArray[Any]:
    """From an array or a .npy file. A file is never unpickled, because that would run its code."""
    if isinstance(value, str | Path):
        try:
            value = np.lib.format.open_memmap(Path(value).expanduser(), mode="r")
        except OSError as error:
            raise InputError(f"Cannot read {name}={value}: {error.strerror}.") from error
        except (ValueError, EOFError, SyntaxError, OverflowError) as error:
            raise InputError(f"{name}={value} is not a .npy file of plain numbers.") from error
    array = np.asarray(value)
    if array.dtype.kind not in "iub":
        raise InputError(f"{name} must hold integers, not {array.dtype}: no float steers a kernel.")
    if array.size > MAX_ELEMENTS:
        raise InputError(f"{name} has {array.size:,} elements; the limit is {MAX_ELEMENTS:,}.")
    return array


def checked_arrays(given: Mapping[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    arrays = {name: read_array(name, array) for name, array in given.items()}
    for name, array in arrays.items():
        if name not in tensors:
            raise unknown("tensor in Launch.arrays:", name, tensors)
        shape, dtype = tensors[name].shape, tensors[name].dtype
        if is_float(dtype):
            raise InputError(f"{name} is a tensor of {dtype}, and only integers steer a kernel.")
        if shape and math.prod(shape) != array.size:
            raise InputError(f"{name} has the shape {shape}, and its array has {array.shape}.")
    return arrays
