"""Where a TMA copy's box lies in its tensor, whatever view of it the tensor map takes."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

from warpsight.sim.dtypes import bits_of
from warpsight.sim.launch import TensorMap
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE

COORDINATES = ("c0", "c1", "c2", "c3", "c4")
COPY_COLUMNS = ["tensor", "offset", "bytes", "map", *COORDINATES]  # what `tile_copied` takes


class Tile(NamedTuple):
    """The elements low..high of each of a tensor's dimensions."""

    tensor: str
    shape: tuple[int, ...]
    low: tuple[int, ...]
    high: tuple[int, ...]

    def __str__(self) -> str:
        pairs = zip(self.low, self.high, strict=True)
        slices = (f"{low}:{high}" if high - low > 1 else str(low) for low, high in pairs)
        return f"{self.tensor}[{', '.join(slices)}]"

    @property
    def sides(self) -> list[int]:
        return [high - low for low, high in zip(self.low, self.high, strict=True)]

    @property
    def size(self) -> int:
        return math.prod(self.sides)


def tile_of(run: Run, map_: int, *corner: int) -> Tile | None:
    """The box of a tensor map at `corner`, as far as it lies inside the map."""
    if map_ == NONE or (view := run.maps[map_]).tensor not in run.tensors:
        return None
    first = [max(c, 0) for c, _ in zip(corner, view.dims, strict=False)]
    last = [min(c + box, n) - 1 for c, box, n in zip(corner, view.box, view.dims, strict=False)]
    high = tuple(index + 1 for index in reversed(last))
    in_view = Tile(view.tensor, tuple(reversed(view.dims)), tuple(reversed(first)), high)
    if not first or min(in_view.sides) < 1:
        return None
    bits = (bits_of(view.dtype), *(8 * stride for stride in view.strides))
    begin, end = (8 * view.offset + sum(map(mul, bits, point)) for point in (first, last))
    # A box with gaps in the tensor's own shape can only be told in the map's.
    return _box(run, view.tensor, begin, end + bits[0], in_view.size * bits[0]) or in_view


def is_four_rows(view: TensorMap, size: Any) -> Any:
    """Whether copies of so many bytes are gathers or scatters: only those move more than a box."""
    return size > math.prod(view.box) * bits_of(view.dtype) // 8


def tile_copied(run: Run, tensor: int, offset: int, size: int, *corner: int) -> Tile | None:
    """What an operation copies: a map's box, or `size` adjacent bytes. Gathered rows are no box."""
    if corner[0] != NONE and is_four_rows(run.maps[corner[0]], size):
        return None
    if corner[0] != NONE or tensor == NONE:
        return tile_of(run, *corner)
    name, described = list(run.tensors.items())[tensor]
    begin, end, bits = 8 * offset, 8 * (offset + size), bits_of(described.dtype)
    flat = Tile(name, (math.prod(described.shape),), (begin // bits,), (end // bits,))
    return _box(run, name, begin, end, end - begin) or (flat if flat.size > 0 else None)


def _box(run: Run, name: str, begin: int, end: int, size: int) -> Tile | None:
    """The box of a tensor from the bit `begin` to the bit `end`, if it has `size` bits."""
    shape, bits = run.tensors[name].shape, bits_of(run.tensors[name].dtype)
    if not shape or min(shape) < 1:
        return None
    low, last = (_unravel(bit // bits, shape) for bit in (begin, end - 1))
    tile = Tile(name, shape, low, tuple(index + 1 for index in last))
    return tile if min(tile.sides) > 0 and tile.size * bits == size else None


def _unravel(element: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    index = []
    for size in reversed(shape):
        element, rest = divmod(element, size)
        index.append(rest)
    return tuple(index[::-1])


def as_one(tiles: Sequence[Tile]) -> Tile | None:
    """The box that these tiles make together, or None if it would have gaps."""
    if len({tile[:2] for tile in tiles}) != 1:
        return None
    low = tuple(map(min, zip(*(tile.low for tile in tiles), strict=True)))
    high = tuple(map(max, zip(*(tile.high for tile in tiles), strict=True)))
    whole = tiles[0]._replace(low=low, high=high)
    return whole if whole.size == sum(tile.size for tile in set(tiles)) else None


def joined(tiles: Sequence[Tile]) -> list[Tile]:
    """Those that follow one another and together make a box, as one."""
    if len(tiles) > 1 and (whole := as_one(tiles)):
        return [whole]

    def add(found: list[Tile], tile: Tile) -> list[Tile]:
        both = as_one([found[-1], tile]) if found else None
        return [*found[:-1], both] if both else [*found, tile]

    return reduce(add, tiles, [])


def tile_names(tiles: Iterable[Tile]) -> dict[Tile, str]:
    """Short names that all differ. They count in tiles: "A 3,12". A tensor that is no matrix
    leaves out the dimensions of one tile. Tiles that lie on no grid are named by their ranges."""
    by_tensor: dict[str, set[Tile]] = {}
    for tile in tiles:
        by_tensor.setdefault(tile.tensor, set()).add(tile)
    names: dict[Tile, str] = {}
    for own in by_tensor.values():
        step = list(map(max, zip(*(tile.sides for tile in own), strict=False)))
        counted = {tile: _counted(tile, step) for tile in own}
        distinct = len({tile.shape for tile in own}) == 1 and len({*counted.values()}) == len(own)
        names |= {tile: (distinct and name) or str(tile) for tile, name in counted.items()}
    return names


def _counted(tile: Tile, step: list[int]) -> str:
    is_matrix = len(tile.shape) == 2
    sides = zip(tile.low, step, tile.shape, strict=False)
    place = [divmod(low, side) for low, side, size in sides if side < size or is_matrix]
    if any(rest for _, rest in place):
        return str(tile)
    return f"{tile.tensor} {','.join(str(count) for count, _ in place)}".strip()
