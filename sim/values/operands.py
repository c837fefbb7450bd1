"""An MMA's operands in shared memory, read through their descriptors as the hardware reads them.

The layouts are the PTX ISA's canonical ones. An *atom* is 8 rows of one swizzle's width, or 4 rows
if the swizzle moves pieces of 32 bytes.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.hardware.descriptors import K_BYTES, layout_of
from warpsight.sim.values.arithmetic.formats import to_float
from warpsight.sim.values.faults import no_rule
from warpsight.sim.values.machine import ValueCta, ValueWarp
from warpsight.sim.values.memory import CHUNK, Bytes, Ints, swizzled
from warpsight.sim.values.provenance import Tile

Matrix = NDArray[np.float32]
_BYTES = {"tf32": 4, "f16": 2, "bf16": 2}  # of an element. Any other has a byte, or part of one


@lru_cache(1 << 12)
def chunks_of(
    descriptors: tuple[int, ...], rows: int, row_bytes: int, transposed_size: int
) -> Ints:
    """Which 16 bytes of shared memory make up some operands that lie side by side along K.

    They are listed row by row. If the operands are transposed, with elements of
    `transposed_size` bytes, they are listed by K instead.
    """
    tiles = []
    for descriptor in descriptors:
        start, leading, stride, swizzle = layout = layout_of(descriptor)
        width, atom = swizzle.width, layout.atom_rows
        if swizzle.atomicity > CHUNK and not transposed_size:  # the ISA gives it no layout
            raise no_rule(f"a K-major operand with {swizzle}", "a matrix descriptor")
        if not transposed_size:
            row, byte = np.arange(rows)[:, None], np.arange(0, row_bytes, CHUNK)
            along = byte // CHUNK * leading if width == CHUNK else byte
            offset = row // 8 * stride + row % 8 * width + along
        else:
            k = np.arange(row_bytes // transposed_size)[:, None]
            byte = np.arange(0, rows * transposed_size, CHUNK)
            across, down = (stride, leading) if width == CHUNK else (leading, stride)
            offset = byte // width * across + byte % width + k // atom * down + k % atom * width
        tiles.append(swizzled(start + offset, swizzle) // CHUNK)
    return np.concatenate(tiles, axis=0 if transposed_size else 1)


def read_chunks(warp: ValueWarp, cta: ValueCta, chunks: Ints, site: int) -> Bytes:
    shared = cta.shared
    if id(chunks) not in cta.known_written:
        shared.require(0, CHUNK * (int(chunks.max()) + 1))
        if (written := shared.written_chunks[chunks].all(axis=-1)).all():
            cta.known_written[id(chunks)] = chunks  # held, so that no other array gets its id
        else:
            warp.note_poison("shared memory", int(chunks[~written][0]) * CHUNK, site)
    return shared.chunks.take(chunks).view(np.uint8)


def elements(data: Bytes, name: str, packed: bool) -> Matrix:
    """Rows of bytes as rows of numbers. `packed` is two 4-bit values a byte with no gaps."""
    if name == "e2m1":
        data = data if packed else data.reshape(len(data), -1, CHUNK)[..., :8]
        data = np.stack([data & 15, data >> 4], axis=-1).reshape(len(data), -1)
    elif name in ("e2m3", "e3m2"):  # 16 values in the first 12 of 16 bytes
        bits = np.unpackbits(data.reshape(-1, CHUNK)[:, :12], axis=1, bitorder="little")
        data = np.packbits(bits.reshape(len(data), -1, 6), axis=2, bitorder="little")[..., 0]
    return to_float(data.view(f"<u{_BYTES.get(name, 1)}"), name)


def matrix(
    warp: ValueWarp,
    cta: ValueCta,
    site: int,
    descriptors: tuple[int, ...],
    rows: int,
    name: str,
    transposed: bool,
    packed: bool = False,
) -> Matrix:
    """Of shape (rows, K), for the MMAs whose descriptors these are."""
    chunks = chunks_of(descriptors, rows, K_BYTES, _BYTES.get(name, 1) if transposed else 0)
    values = elements(read_chunks(warp, cta, chunks, site), name, packed)
    return values.T[:rows] if transposed else values


def tile_at(cta: ValueCta, descriptor: int) -> Tile | None:
    """The tile that TMA put where an operand starts."""
    return cta.shared.tiles[layout_of(descriptor).address >> 7]
