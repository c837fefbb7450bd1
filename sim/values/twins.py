"""Do two versions of a kernel compute the same? Run both on the same random inputs."""

import math

import numpy as np

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.passes.timing import for_timing
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Tensor
from warpsight.sim.values.arithmetic.formats import from_float, to_float
from warpsight.sim.values.execution import Executable, require_computable
from warpsight.sim.values.memory import Bytes

MAX_BYTES = 256 << 20  # of all tensors
# Sums in another order round differently. An element may differ by this much of the typical size.
TOLERANCE = {"float16": 0.01, "bfloat16": 0.05, "float32": 0.005, "float64": 0.005}
NARROW_TOLERANCE = 0.3


def first_difference(before: Program, after: Program, gpu: GpuFile) -> str | None:
    """In words, or None if the outputs agree. Both Programs are decoded, and have equal tensors.

    Raises InputError if the first one's values cannot be computed.
    """
    if before.given:
        raise InputError("Arrays steer it.")
    if sum(map(_size, before.tensors.values())) > MAX_BYTES:
        raise InputError(f"Its tensors take over {MAX_BYTES >> 20} MB.")
    require_computable(for_timing(before, {}), gpu)
    random = np.random.default_rng(0)
    expected = {name: _drawn(tensor, random) for name, tensor in before.tensors.items()}
    found = {name: data.copy() for name, data in expected.items()}
    if Executable(before).run(expected, gpu).fault:
        raise InputError("The unchanged kernel has a fault at this shape.")
    if fault := Executable(after).run(found, gpu).fault:
        return " ".join(fault.message.split())

    floats = (tensor.dtype for tensor in before.tensors.values() if is_float(tensor.dtype))
    tolerance = max((TOLERANCE.get(dtype, NARROW_TOLERANCE) for dtype in floats), default=0)
    pointers = Pointers(before.body, list(before.tensors))
    for name in before.outputs or pointers.names_of(pointers.written(before.maps)):
        want, got = (_numbers(memory[name], before.tensors[name]) for memory in (expected, found))
        if not np.isfinite(want).any():
            raise InputError(f"Random inputs leave no finite number in {name}.")
        slack = tolerance * is_float(before.tensors[name].dtype)
        typical = np.abs(want[np.isfinite(want)]).mean()
        if wrong := np.count_nonzero(~np.isclose(got, want, slack, slack * typical, True)):
            return f"{wrong:,} of the {want.size:,} elements of {name} differ."
    return None


def _size(tensor: Tensor) -> int:
    if not tensor.shape:
        raise InputError("The shape of a tensor is left open.")
    return -(-math.prod(tensor.shape) * bits_of(tensor.dtype) * lanes_of(tensor.dtype) // 8)


def _cell(tensor: Tensor) -> np.dtype:
    return np.dtype(f"u{max(bits_of(tensor.dtype) // 8, 1)}")


def _drawn(tensor: Tensor, random: np.random.Generator) -> Bytes:
    """Normal floats, and integers of 0 or 1, as `verify` draws them."""
    cell = _cell(tensor)
    count = _size(tensor) // cell.itemsize
    if is_float(tensor.dtype):
        bits = from_float(random.standard_normal(count, np.float32), tensor.dtype)
    else:
        bits = random.integers(0, 2, count)
    return np.asarray(bits).astype(cell).view(np.uint8)


def _numbers(data: Bytes, tensor: Tensor) -> np.ndarray:
    cells = data.view(_cell(tensor))
    return (to_float(cells, tensor.dtype) if is_float(tensor.dtype) else cells).astype(np.float64)
