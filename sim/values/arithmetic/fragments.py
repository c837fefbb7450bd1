"""Matrices spread over a warp's registers, and the instructions that load and multiply them.

Registers are int64 arrays of shape (registers, 32). In every layout, each group of four lanes
shares a row, and one register of the warp covers eight rows.
"""

import re
from functools import cache

import numpy as np

from warpsight.sim.values.arithmetic.bits import Bits, integer, saturated, unsigned
from warpsight.sim.values.arithmetic.formats import from_float, to_float, width_of
from warpsight.sim.values.arithmetic.forms import Form


def _elements(registers: Bits, width: int) -> Bits:
    """Flat, by register, then lane, then position in the register. Higher bits are left in."""
    return (registers[..., None] >> np.arange(0, 32, width)).ravel()


def _registers(elements: Bits, width: int) -> Bits:
    fields = unsigned(elements, width).reshape(-1, 32, 32 // width)
    return (fields << np.arange(0, 32, width)).sum(-1)


@cache
def _operand_map(registers: int, width: int, rows: int = 16) -> np.ndarray:
    """Which element lies at each row and column. Registers go down first, and then across."""
    order = np.arange(registers * 32 * 32 // width)
    across_down_row_column = order.reshape(-1, rows // 8, 8, 4 * 32 // width)
    return across_down_row_column.transpose(1, 2, 0, 3).reshape(rows, -1)


@cache
def _accumulator_map(registers: int, width: int) -> np.ndarray:
    """A lane holds two neighbours in a row, so 32-bit elements take registers in pairs."""
    if width == 16:
        return _operand_map(registers, width)
    across_down_pair_row_lane = np.arange(registers * 32).reshape(-1, 2, 2, 8, 4)
    return across_down_pair_row_lane.transpose(1, 3, 0, 4, 2).reshape(16, -1)


def _operand(registers: Bits, name: str, rows: int) -> np.ndarray:
    width = width_of(name)
    return to_float(_elements(registers, width)[_operand_map(len(registers), width, rows)], name)


def a_matrix(registers: Bits, name: str) -> np.ndarray:
    """A warp's 16 rows of A."""
    return _operand(registers, name, 16)


def accumulator_matrix(registers: Bits, name: str) -> np.ndarray:
    """A warp's 16 rows of the accumulator: float32 for f32 and f16, and int64 for s32."""
    width = width_of(name)
    bits = _elements(registers, width)[_accumulator_map(len(registers), width)]
    return integer(bits, name) if name == "s32" else to_float(bits, name)


def accumulator_registers(matrix: np.ndarray, name: str) -> Bits:
    width, elements = width_of(name), np.empty(matrix.size, np.int64)
    places = _accumulator_map(matrix.size * width // (32 * 32), width)
    elements[places] = matrix if name == "s32" else from_float(matrix, name)
    return _registers(elements, width)


@cache
def _mma_form(spelling: str) -> tuple[Form, list[str]]:
    form = Form("mma", tuple(spelling.split(".")[1:]))
    return form, form.types


def mma_sync(spelling: str, a: Bits, b: Bits, c: Bits) -> Bits:
    """D = A B + C. PTX leaves the order and the rounding of the sum open; this rounds once."""
    form, (d_type, a_type, b_type, c_type) = _mma_form(spelling)
    left = _operand(a, a_type, 16).astype(np.float64)
    right = _operand(b, b_type, 8).astype(np.float64).T
    product = left @ (1 - right) + (1 - left) @ right if form.has("xor") else left @ right
    total = product + accumulator_matrix(c, c_type)
    if d_type == "s32":
        total = saturated(total, d_type) if form.has("satfinite") else total.astype(np.int64)
    return accumulator_registers(total, d_type)


@cache
def _byte_map(spelling: str) -> np.ndarray:
    """For each byte of each lane of each register, its place in the rows laid end to end."""
    modifiers = spelling.split(".")
    count = next(int(each[1]) for each in modifiers if re.fullmatch(r"x\d", each))
    count *= 2 if "m16n16" in modifiers else 1
    register, group, lane, byte = np.indices((count, 8, 4, 4))
    if "trans" not in modifiers:
        row, column = 8 * register + group, 4 * lane + byte
    elif "m8n8" in modifiers:
        row, column = 8 * register + 2 * lane + byte // 2, 2 * group + byte % 2
    elif "m16n8" in modifiers:
        row, column = 8 * register + 2 * lane + byte % 2, group + 8 * (byte // 2)
    else:
        row, column = 16 * (register // 2) + 4 * lane + byte, group + 8 * (register % 2)
    return (16 * row + column).reshape(count, 32 * 4)


def ldmatrix(spelling: str, rows: np.ndarray) -> Bits:
    """`rows` has the 16 bytes at each lane's address."""
    if spelling.endswith(("b6x16_p32", "b4x16_p64")):  # 16 narrow elements get a byte each
        width = 6 if spelling.endswith("p32") else 4
        bits = np.unpackbits(rows, axis=1, count=16 * width, bitorder="little")
        rows = np.packbits(bits.reshape(32, 16, width), axis=2, bitorder="little")
    return rows.take(_byte_map(spelling)).view("<u4").astype(np.int64)


def stmatrix(spelling: str, registers: Bits) -> np.ndarray:
    """The 16 bytes for each lane's address. Only eight lanes for each register store theirs."""
    rows = np.zeros(32 * 16, np.uint8)
    rows[_byte_map(spelling)] = registers.astype("<u4", order="C").view(np.uint8)
    return rows.reshape(32, 16)
