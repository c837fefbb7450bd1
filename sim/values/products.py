"""What is wrong with the tiles that were summed into an element of D = A·Bᵀ."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from warpsight.sim.dtypes import bits_of
from warpsight.sim.ir.program import Program
from warpsight.sim.values.memory import CHUNK
from warpsight.sim.values.provenance import Sum, Tile


class Box(NamedTuple):
    """A tile in its tensor's own indices."""

    tensor: str
    ranges: tuple[range, ...]

    def __str__(self) -> str:
        parts = (f"{r.start}:{r.stop}" if len(r) != 1 else str(r.start) for r in self.ranges)
        return f"{self.tensor}[{', '.join(parts)}]"


def box_of(program: Program, tile: Tile) -> Box:
    described = program.maps[tile.tensor_map]
    tensor, corner = program.tensors[described.tensor], tile.coordinates
    ranges = tuple(range(c, c + n) for c, n in zip(corner, described.box, strict=True))[::-1]
    steps = (bits_of(described.dtype), *(8 * stride for stride in described.strides))
    first, last = (
        (8 * described.offset + sum(map(int.__mul__, at, steps))) // bits_of(tensor.dtype)
        for at in (corner, [c + n - 1 for c, n in zip(corner, described.box, strict=True)])
    )
    # A map may see its tensor with other dimensions. If it does not, its own indices are right.
    if tensor.shape != described.dims[::-1] and 0 <= first <= last < math.prod(tensor.shape):
        lows, highs = (map(int, np.unravel_index(at, tensor.shape)) for at in (first, last))
        ranges = tuple(range(low, high + 1) for low, high in zip(lows, highs, strict=True))
    return Box(described.tensor, ranges)


def product_faults(
    program: Program, output: str, element: tuple[int, ...], total: Sum, line: Callable[[int], str]
) -> tuple[int, list[str]]:
    """The site to look at first, and why. It says nothing unless the shapes are those of a GEMM."""
    for side, tile in enumerate(total.terms[0]):
        if (
            tile
            and (width := CHUNK << program.maps[tile.tensor_map].swizzle) != total.swizzles[side]
        ):
            return total.site, [
                f"TMA writes {box_of(program, tile)} with {_swizzle(width)} at {line(tile.site)}, "
                f"and the MMA's descriptor reads it with {_swizzle(total.swizzles[side])}."
            ]
    tiles = [(a, b) for a, b in total.terms if a and b]
    boxes = [(box_of(program, a), box_of(program, b)) for a, b in tiles]
    if len(tiles) < len(total.terms) or not _is_gemm(program, output, *boxes[0]):
        return total.site, []
    for side, (index, axis) in enumerate(zip(element, ("row", "column"), strict=True)):
        if not any(index in pair[side].ranges[0] for pair in boxes):
            site, got = tiles[0][side].site, boxes[0][side]
            rows = ", ".join(
                dict.fromkeys(f"{p[side].ranges[0].start}:{p[side].ranges[0].stop}" for p in boxes)
            )
            return site, [
                f"{axis.capitalize()} {index} of {output} needs row {index} of {got.tensor}, and "
                f"the load at {line(site)} brought rows {rows}."
            ]
    for (a, b), (tile_a, tile_b) in zip(boxes, tiles, strict=True):
        if a.ranges[1] != b.ranges[1]:
            return tile_b.site, [
                f"{a} is multiplied with {b}, whose columns are others: see the K offsets of the "
                f"loads at {line(tile_a.site)} and {line(tile_b.site)}."
            ]
    return _faults_along_k(program, element, total, boxes, line(tiles[0][0].site))


def _faults_along_k(
    program: Program, element: tuple[int, ...], total: Sum, boxes: list[tuple[Box, Box]], load: str
) -> tuple[int, list[str]]:
    own = [a for a, b in boxes if element[0] in a.ranges[0] and element[1] in b.ranges[0]]
    if len({a.ranges[0] for a, _ in boxes}) > 1 or len({b.ranges[0] for _, b in boxes}) > 2:
        return total.site, [
            "Those belong to more than one output tile: a tile's first MMA must overwrite the "
            "accumulator, and not add to it."
        ]
    depth = program.tensors[boxes[0][0].tensor].shape[1]
    times = np.zeros(depth, int)
    for a in own:
        times[max(a.ranges[1].start, 0) : max(a.ranges[1].stop, 0)] += 1
    if times.max() > 1:
        repeated = f"Column {times.argmax()} of K is summed {times.max()} times"
        return total.terms[0][0].site, [f"{repeated}: see the K offset of the load at {load}."]  # type: ignore[union-attr]
    if times.min() == 0:
        covered = f"That covers {times.sum():,} of the {depth:,} columns of K"
        if times[0] == 0 and times[-1]:
            return total.site, [
                f"{covered}, and not the first.",
                "The MMAs after a tile's first must add to the accumulator.",
            ]
        return total.site, [
            f"{covered}. If the tile does not divide K, round the number of steps up."
        ]
    return total.site, [
        "Those are the right tiles. So look at how they are read: the MMA's descriptors and its "
        "accumulate flag, the TMEM columns, and the layout of what is stored."
    ]


def _is_gemm(program: Program, output: str, a: Box, b: Box) -> bool:
    match [program.tensors[name].shape for name in (a.tensor, b.tensor, output)]:
        case [(m, k), (n, other_k), shape]:
            return k == other_k and shape == (m, n) and len(a.ranges) == len(b.ranges) == 2
    return False


def _swizzle(width: int) -> str:
    return f"the {width}-byte swizzle" if width > CHUNK else "no swizzle"
