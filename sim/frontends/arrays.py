"""Arrays that a user gives for the integer tensors which steer a kernel."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.errors import InputError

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
