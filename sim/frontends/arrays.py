"""Arrays that a user gives for the integer tensors which steer a kernel."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.dtypes import bits_of, is_float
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
        for value in (array.min(initial=0), array.max(initial=0)):
            require_in_range(name, int(value), dtype)
    return arrays


def require_in_range(name: str, value: int, dtype: str) -> None:
    """Refuse an integer that would wrap around."""
    bits = 1 if dtype.startswith("bool") else bits_of(dtype)
    low = -(1 << bits - 1) if dtype.startswith("int") else 0
    high = low + (1 << bits) - 1
    if not low <= value <= high:
        raise InputError(
            f"{name} has the value {value:,}, which does not fit its type: "
            f"{dtype} goes from {low:,} to {high:,}."
        )
