"""The values of tcgen05.ld and tcgen05.st, and the allocation of TMEM."""

import re
from functools import cache

import numpy as np

from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.hardware.tmem import first_fit
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import OFFSET_MASK
from warpsight.sim.values.handlers import handles
from warpsight.sim.values.machine import TmemAccess, ValueWarp
from warpsight.sim.values.memory import TMEM_SHAPE, Ints


@handles(ops.Tcgen05Alloc)
def tcgen05_alloc(warp: ValueWarp, result_at: int, columns: int) -> None:
    tmem = warp.cta.tmem
    if (first := first_fit(tmem.allocated, columns, TMEM_SHAPE[1])) is None:
        raise KernelFault("hang", f"tcgen05.alloc waits for {columns} columns that are never free.")
    tmem.allocated[first] = columns
    warp.cta.shared.write(result_at & OFFSET_MASK, np.array([first], "<u4").view(np.uint8))


@handles(ops.Tcgen05Dealloc)
def tcgen05_dealloc(warp: ValueWarp, address: int) -> None:
    warp.cta.tmem.allocated.pop(address & 0xFFFF, None)


@cache
def _cells(spelling: str, registers: int, second_half: int) -> Ints:
    """For each register and lane, its cell's place after the address: the ISA's fragments."""
    j, lane = np.indices((registers, 32))
    match re.findall(r"\d+x\d+b(?:x2)?", spelling)[0]:
        case "32x32b":
            row, column = lane, j
        case "16x64b":
            row, column = lane // 4 + 8 * (lane % 2), lane // 2 % 2 + 2 * j
        case "16x128b":
            row, column = lane // 4 + 8 * (j % 2), lane % 4 + 4 * (j // 2)
        case "16x256b":
            row, column = lane // 4 + 8 * (j // 2 % 2), 2 * (lane % 4) + j % 2 + 8 * (j // 4)
        case _:
            row, column = lane % 16, j
    column = column * (2 if "pack::16b" in spelling else 1) + (lane >= 16) * second_half
    return row * TMEM_SHAPE[1] + column


def _place(warp: ValueWarp, spelling: str, addresses: tuple[int, ...], registers: int) -> Ints:
    """A warp reaches only its own quarter of the rows, whatever the address says of the others."""
    cells, column = _cells(spelling, registers, addresses[-1] - addresses[0]), addresses[0] & 0xFFFF
    last_row, last_column = divmod(int(cells[-1, -1]), TMEM_SHAPE[1])
    warp.cta.tmem.require(column, last_column + 1 + ("pack::16b" in spelling))
    if (row := (addresses[0] >> 16) % 32) + last_row >= 32:
        raise KernelFault("tmem-lanes", "A warp reaches past its own 32 rows of TMEM.")
    return cells + ((32 * (warp.index % 4) + row) * TMEM_SHAPE[1] + column)


@handles(ops.Tcgen05Ld)
def tcgen05_ld(warp: ValueWarp, spelling: str, addresses: tuple[int, ...], results: Ints) -> None:
    tmem, at = warp.cta.tmem, _place(warp, spelling, addresses, len(results))
    values: np.ndarray = tmem.cells.take(at)
    if "pack::16b" in spelling:  # the low halves of two columns
        values = values & 0xFFFF | tmem.cells.take(at + 1) << 16
    warp.registers[results[0] : results[-1] + 1] = values
    if observe := warp.gpu.on_tmem:
        observe(TmemAccess(warp.linear_block, warp.index, False, at, tmem.cells))
    if warp.gpu.traces:
        if not (written := tmem.written.take(at)).all():
            warp.note_poison(f"TMEM column {at[~written].min() % TMEM_SHAPE[1]}")
        sums = (each for each in warp.cta.sums.values() if addresses[0] & 0xFFFF in each.columns)
        warp.sum = warp.cta.sum = next(sums, None)
        if warp.sum:
            warp.sum.read_site = warp.site


@handles(ops.Tcgen05St)
def tcgen05_st(warp: ValueWarp, spelling: str, addresses: tuple[int, ...], values: Ints) -> None:
    tmem, at = warp.cta.tmem, _place(warp, spelling, addresses, len(values))
    data = warp.registers[values]
    if "unpack::16b" in spelling:
        at, data = np.stack([at, at + 1]), np.stack([data & 0xFFFF, data >> 16 & 0xFFFF])
    tmem.cells.ravel()[at], tmem.written.ravel()[at] = data, True
    if observe := warp.gpu.on_tmem:
        observe(TmemAccess(warp.linear_block, warp.index, True, at, tmem.cells))
