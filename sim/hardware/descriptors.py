"""What an MMA's descriptors say: its shape, and the memory that it reads and writes.

The bit fields are those of the PTX ISA's "shared memory descriptor" and "instruction descriptor".
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import cycle
from typing import NamedTuple

from warpsight.sim.engine.recorder import Range
from warpsight.sim.launch import Swizzle
from warpsight.sim.tables import Space

K_BYTES = 32  # one instruction's extent along K, whatever the data type
_SWIZZLES = {1: Swizzle(128, 32), 2: Swizzle(128), 4: Swizzle(64), 6: Swizzle(32)}


class MmaShape(NamedTuple):
    m: int  # over all the CTAs that take part
    n: int
    transposed_a: int
    transposed_b: int


@cache
def shape_of(instruction: int) -> MmaShape:
    m, n = (instruction >> 24 & 31) * 16, (instruction >> 17 & 63) * 8
    return MmaShape(m, n, instruction >> 15 & 1, instruction >> 16 & 1)


class Tcgen05Form(NamedTuple):
    """The operands of some fused tcgen05.mma, as a warp has worked them out."""

    cta_group: int
    k: int
    a_in_tmem: bool
    weight_stationary: bool
    instruction: int
    d: int
    a: tuple[int, ...]
    b: tuple[int, ...]
    accumulates: int  # the first of them

    @property
    def fills_lanes(self) -> bool:
        """Whether fewer than 128 rows are folded over all lanes. If not, the others idle."""
        return self.cta_group == 2 or self.weight_stationary


class WgmmaForm(NamedTuple):
    n: int
    k: int
    a_in_registers: bool
    transpose_a: bool
    transpose_b: bool
    a: tuple[int, ...]
    b: tuple[int, ...]
    accumulates: int


class MatrixLayout(NamedTuple):
    """What a shared memory descriptor says, in bytes."""

    address: int
    leading: int
    stride: int
    swizzle: Swizzle

    @property
    def atom_rows(self) -> int:
        """The rows after which the stride is taken: 8, or 4 with pieces of 32 bytes."""
        return 128 // self.swizzle.atomicity


@lru_cache(1 << 12)
def layout_of(descriptor: int) -> MatrixLayout:
    address, leading, stride = ((descriptor >> shift & 0x3FFF) * 16 for shift in (0, 16, 32))
    return MatrixLayout(address, leading, stride, _SWIZZLES.get(descriptor >> 61 & 7, Swizzle()))


def operand_bytes(
    descriptor: int, rows: int, k: int, transposed: int, size: int = K_BYTES
) -> list[tuple[int, int]]:
    """The ranges of shared memory that hold an operand, out to whole swizzle atoms."""
    address, leading, stride, (width, _) = layout = layout_of(descriptor)
    atom_rows = layout.atom_rows if transposed else 8
    address -= address % width
    # An atom has rows of `width` bytes. They run along K, or across it if transposed.
    if not transposed:
        counts = {"stride": rows // 8, "leading": max(size // width, 1)}
    elif width > 16:
        counts = {"stride": k // atom_rows, "leading": max(rows * K_BYTES // k // width, 1)}
    else:
        counts = {"stride": rows * K_BYTES // k // width, "leading": k // 8}
    starts = (
        address + i * stride + j * leading
        for i in range(counts["stride"])
        for j in range(counts["leading"])
    )
    return [(start, start + atom_rows * width) for start in starts]


def merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    out: list[tuple[int, int]] = []
    for low, high in sorted(spans):
        if out and low <= out[-1][1]:
            out[-1] = out[-1][0], max(high, out[-1][1])
        else:
            out.append((low, high))
    return out


def _reads(
    rank: int, descriptors: Iterable[int], rows: int, k: int, transposed: int
) -> list[Range]:
    spans = (span for d in descriptors for span in operand_bytes(d, rows, k, transposed))
    return [Range(rank, Space.SHARED, False, low, high) for low, high in merged(spans)]


def tcgen05_ranges(rank: int, form: Tcgen05Form) -> list[Range]:
    """One CTA's part of fused MMAs: A, then B, then the accumulator."""
    shape, column = shape_of(form.instruction), form.d & 0xFFFF
    rows = shape.m // form.cta_group
    if form.a_in_tmem:
        columns = merged((a & 0xFFFF, (a & 0xFFFF) + K_BYTES // 4) for a in form.a)
        lanes = _lanes(form, form.a[0])
        a = [Range(rank, Space.TMEM, False, *part, *each) for part in columns for each in lanes]
    else:
        a = _reads(rank, form.a, rows, form.k, shape.transposed_a)
    b = _reads(rank, form.b, shape.n // form.cta_group, form.k, shape.transposed_b)
    width = shape.n * rows // 128 if form.fills_lanes else shape.n
    d = (Range(rank, Space.TMEM, True, column, column + width, *at) for at in _lanes(form, form.d))
    return [*a, *b, *d]


def _lanes(form: Tcgen05Form, address: int) -> list[tuple[int, int]]:
    """64 rows take half of each quarter, so two such tiles can share their columns."""
    if form.fills_lanes or shape_of(form.instruction).m != 64:
        return [(0, 128)]
    return [(first, first + 16) for first in range(address >> 16 & 16, 128, 32)]


def scale_ranges(rank: int, instruction: int, ctas: int, scales: tuple[int, ...]) -> list[Range]:
    """What block-scaled MMAs read. `scales` has A's address and then B's, for each of them."""
    shape = shape_of(instruction)
    counts = cycle(-(-rows // 32) for rows in (shape.m // ctas, shape.n))  # a column for 32 rows
    columns = merged((at & 0xFFFF, (at & 0xFFFF) + next(counts)) for at in scales)
    return [Range(rank, Space.TMEM, False, low, high, 0, 128) for low, high in columns]


def copy_ranges(
    rank: int, rows: int, size: int, to: tuple[int, ...], sources: tuple[int, ...]
) -> list[Range]:
    """Fused tcgen05.cp of `size` bytes a row."""
    spans = (span for source in sources for span in operand_bytes(source, rows, 0, 0, size))
    columns = merged((each & 0xFFFF, (each & 0xFFFF) + size // 4) for each in to)
    return [
        *(Range(rank, Space.SHARED, False, low, high) for low, high in merged(spans)),
        *(Range(rank, Space.TMEM, True, low, high, 0, 128) for low, high in columns),
    ]


def wgmma_ranges(rank: int, form: WgmmaForm) -> list[Range]:
    a = [] if form.a_in_registers else _reads(rank, form.a, 64, form.k, form.transpose_a)
    return a + _reads(rank, form.b, form.n, form.k, form.transpose_b)
