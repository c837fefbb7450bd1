"""Where a real kernel's values end up under a layout."""

import numpy as np

from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.program import Program
from warpsight.sim.tables import Table
from warpsight.sim.teaching.layouts import SIDE
from warpsight.sim.values.execution import Executable


def storage_of(decoded: Program, gpu: GpuFile) -> Table:
    """What the kernel `lesson-layout` finds in its storage, as row × SIDE + column.

    Its inputs are chosen so that each element of their product is that number.
    """
    a, b, y = (np.zeros(each.shape, each.dtype) for each in decoded.tensors.values())
    a[:, 0], b[:, 0] = SIDE * np.arange(len(a)), 1
    a[:, 1], b[:, 1] = 1, np.arange(len(b))
    memory = {
        name: array.reshape(-1).view(np.uint8)
        for name, array in zip(decoded.tensors, (a, b, y), strict=True)
    }
    if fault := Executable(decoded).run(memory, gpu).fault:
        raise InputError(f"{decoded.name} cannot be computed. {fault.message}")
    return y.astype(int)
