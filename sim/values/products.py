"""What is wrong with the tiles that were summed into an element of D = A·Bᵀ."""

import math
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.analysis.wording import listed
from warpsight.sim.dtypes import bits_of
from warpsight.sim.ir.program import For, Program, While, walk
from warpsight.sim.values.provenance import GlobalStore, Sum, Tile

Cause = tuple[int, str]  # the site to look at first, and why
Element = tuple[int, ...]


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


def line_of(program: Program, site: int) -> str:
    place = program.sites.get(site)
    return f"{PurePath(place.file).name}:{place.line}" if place and place.file else "?"


def stride_fault(program: Program, tile: Tile) -> Cause | None:
    """A map that gives a matrix its own shape must also give it its own stride."""
    described = program.maps[tile.tensor_map]
    tensor, name = program.tensors[described.tensor], described.tensor
    if len(tensor.shape) != 2 or tensor.shape != described.dims[::-1]:
        return None
    stated, true = described.strides[0], tensor.shape[1] * bits_of(tensor.dtype) // 8
    if stated == true:
        return None
    return tile.site, (
        f"The tensor map of the copy at {line_of(program, tile.site)} puts the rows of {name} "
        f"{stated:,} bytes apart, and they are {true:,} bytes apart: see the map's strides."
    )


def product_fault(
    program: Program, element: Element, stored: Callable[[Element], GlobalStore | None]
) -> Cause | None:
    """Why an element is wrong, if its tiles tell. `stored` gives an element's last store."""
    store = stored(element)
    if not (store and store.sum and store.sum.terms):
        return None
    for side, tile in enumerate(store.sum.terms[0]):
        if tile and (
            cause := stride_fault(program, tile) or _swizzle_fault(program, store.sum, side, tile)
        ):
            return cause
    tiles = [(a, b) for a, b in store.sum.terms if a and b]
    if len(tiles) < len(store.sum.terms):
        return None
    product = _Product(program, store, store.sum, tiles, element)
    if not product.is_gemm():
        return None
    return (
        product.same_half_twice()
        or product.several_tiles()
        or product.misplaced(stored)
        or product.unequal_steps()
        or product.coverage_of_k()
    )


def _swizzle_fault(program: Program, total: Sum, side: int, tile: Tile) -> Cause | None:
    written, read = program.maps[tile.tensor_map].swizzle_pattern, total.swizzles[side]
    if written == read:
        return None
    return total.site, (
        f"TMA writes {box_of(program, tile)} with {written} at "
        f"{line_of(program, tile.site)}, and the MMA's descriptor reads it with {read}. "
        "The two must agree."
    )


class _Product:
    """The sum that was stored into one wrong element. Side 0 is A, and side 1 is B."""

    def __init__(
        self,
        program: Program,
        store: GlobalStore,
        total: Sum,
        tiles: list[tuple[Tile, Tile]],
        element: Element,
    ) -> None:
        self.program, self.store, self.total, self.element = program, store, total, element
        self.boxes = [(box_of(program, a), box_of(program, b)) for a, b in tiles]
        self.names = [box.tensor for box in self.boxes[0]]
        self.loads = [tile.site for tile in tiles[0]]

    def line(self, site: int) -> str:
        return line_of(self.program, site)

    def rows(self, side: int) -> list[range]:
        return list(dict.fromkeys(pair[side].ranges[0] for pair in self.boxes))

    @property
    def depth(self) -> int:
        return self.program.tensors[self.names[0]].shape[1]

    def is_gemm(self) -> bool:
        """Whether the shapes are those of D = A·Bᵀ, and the boxes are the whole operands."""
        match [self.program.tensors[name].shape for name in (*self.names, self.store.tensor)]:
            case [(m, k), (n, other_k), shape] if k == other_k and shape == (m, n):
                a, b = self.boxes[0]
                # Of an operand that several copies fill, only the first box is noted.
                is_whole = len(b.ranges[0]) * self.total.ctas >= len(self.total.columns)
                return len(a.ranges) == len(b.ranges) == 2 and is_whole
        return False

    def same_half_twice(self) -> Cause | None:
        if len(rows := self.rows(1)) >= self.total.ctas:
            return None
        return self.loads[1], (
            f"Both CTAs of the pair load rows {_span(rows[0])} of {self.names[1]} at "
            f"{self.line(self.loads[1])}. The MMA takes half of its {len(self.total.columns)} "
            "rows from each CTA, so the first row to load depends on the CTA's rank."
        )

    def several_tiles(self) -> Cause | None:
        if len(self.rows(0)) == 1 and len(self.rows(1)) <= self.total.ctas:
            return None
        if self._times_summed(0).max() <= self.total.ctas:  # one pass over K, so it is one tile
            side = int(len(self.rows(0)) == 1)
            return self.loads[side], (
                f"The load at {self.line(self.loads[side])} brings other rows of "
                f"{self.names[side]} from step to step, and only the columns should change."
            )
        return self.total.site, (
            "Those belong to more than one output tile. Unless the kernel clears the accumulator "
            "in between, each tile's first MMA must overwrite it, and not add to it."
        )

    def misplaced(self, stored: Callable[[Element], GlobalStore | None]) -> Cause | None:
        """The sum is that of another part of the output."""
        rows, output, element = [self.rows(0), self.rows(1)], self.store.tensor, self.element

        def holds(side: int, index: int) -> bool:
            return any(index in each for each in rows[side])

        lacking = [side for side in (0, 1) if not holds(side, element[side])]
        if not lacking:
            return None
        corner = tuple(min(each.start for each in side) for side in rows)
        ends = tuple(max(each.stop for each in side) for side in rows)
        home, at = Box(output, tuple(map(range, corner, ends))), self.line(self.store.site)
        rightful, read = stored(corner), self.total.read_site
        if rightful and rightful.sum is self.total and read is not None:
            columns = self.total.columns
            return read, (
                f"That sum is {home}, and it is stored there too. The read at {self.line(read)} "
                f"takes it from TMEM columns {columns[0]}-{columns[-1]} for both places: read the "
                "columns that this tile's own MMAs write."
            )
        if holds(0, element[1]) and holds(1, element[0]):
            return self.store.site, (
                f"That sum is {home}, so the tile's row and column are swapped between the store "
                f"at {at} and the loads at {self.line(self.loads[0])} and "
                f"{self.line(self.loads[1])}."
            )
        side = lacking[0]
        return self.loads[side], (
            f"{('Row', 'Column')[side]} {element[side]} of {output} needs row {element[side]} of "
            f"{self.names[side]}, and the load at {self.line(self.loads[side])} brought rows "
            f"{', '.join(map(_span, rows[side]))}. Either that load or the store at {at} has the "
            "wrong place."
        )

    def unequal_steps(self) -> Cause | None:
        for a, b in self.boxes:
            if a.ranges[1] != b.ranges[1]:
                # The load to blame is the one that is further from passing over K once.
                misses = [np.abs(self._times_summed(s) - self.total.ctas).sum() for s in (0, 1)]
                side = int(misses[1] >= misses[0])
                return self.loads[side], (
                    f"{a} is multiplied with {b}, and both must take the same columns: see the K "
                    f"offset of {self.names[side]}'s load at {self.line(self.loads[side])}."
                )
        return None

    def coverage_of_k(self) -> Cause:
        times, load = self._times_summed(0) // self.total.ctas, self.loads[0]
        offsets = f"see the K offsets of the loads at {listed(map(self.line, self.loads))}."
        if times.max() > 1:
            return load, f"Column {times.argmax()} of K is summed {times.max()} times: {offsets}"
        if times.all():
            return self.total.site, (
                "Those are the right tiles. So look at how they are read: the MMA's descriptors "
                "and its accumulate flag, the TMEM columns, and the layout of what is stored."
            )
        covered = f"That covers {times.sum():,} of the {self.depth:,} columns of K"
        steps, summed = [a.ranges[1] for a, _ in self.boxes], np.flatnonzero(times)
        is_outside = any(step.start >= self.depth or step.stop <= 0 for step in steps)
        if is_outside or np.ptp(summed) >= len(summed) or not (times[0] or times[-1]):
            return load, f"{covered}: {offsets}"
        if times[-1]:
            return self.total.site, (
                f"{covered}, and not the first. An MMA that overwrites the accumulator erases the "
                "steps before it, so every MMA after a tile's first must add to it."
            )
        loop = self._loop_around(load)
        cause = f"{covered}, and not the last: " + (
            "steps are missing." if loop is None else f"the loop at {self.line(loop)} ends early."
        )
        if self.depth % len(steps[0]):
            cause += (
                f" The tile's {len(steps[0])} columns do not divide K, so round the number of "
                "steps up. TMA fills the rest of the last tile with zeros."
            )
        return load if loop is None else loop, cause

    def _times_summed(self, side: int) -> NDArray[np.int64]:
        """For each column of K. A pair's step counts twice, once for each half of B."""
        times = np.zeros(self.depth, np.int64)
        for pair in self.boxes:
            columns = pair[side].ranges[1]
            times[max(columns.start, 0) : max(columns.stop, 0)] += 1
        return times

    def _loop_around(self, site: int) -> int | None:
        """The innermost one that the author wrote: a tile operation has loops on its own line."""
        loops = [
            loop.site
            for loop in walk(self.program.body)
            if isinstance(loop, For | While)
            and self.line(loop.site) != self.line(site)
            and any(statement.site == site for statement in walk(loop.body))
        ]
        return loops[-1] if loops else None


def _span(indices: range) -> str:
    return f"{indices.start}:{indices.stop}"
