"""Who copies a tile of fp16 values into shared memory and out again, and what that takes."""

from typing import NamedTuple

MOVERS = ("threads", "tma")
ROWS = (32, 64, 128, 256)  # TMA takes at most 256
COLUMNS, ROW_BYTES = 64, 128
THREADS, TILES = 128, 8  # of a CTA
WARP_BYTES = 32 * 16  # that one instruction moves, at the widest


class Copy(NamedTuple):
    """One tile's way in and out."""

    threads: int
    instructions: int  # of all warps together
    through_registers: int  # bytes


def copy_of(mover: str, rows: int) -> Copy:
    """Threads load and store each way. TMA is told once for each way."""
    size = rows * ROW_BYTES
    return Copy(1, 2, 0) if mover == "tma" else Copy(THREADS, 4 * size // WARP_BYTES, 2 * size)
