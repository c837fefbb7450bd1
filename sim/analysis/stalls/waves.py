"""How a grid's tiles divide among the SMs, and the shapes for which they would divide evenly."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpsight.sim.dtypes import bits_of
from warpsight.sim.run import Run
from warpsight.sim.tables import Table

FULL = 0.95  # of all the waves' places
MAX_SHAPES = 3
MAX_GROWTH = 8  # of one size, to fill the waves


@dataclass(frozen=True)
class Waves:
    """Tiles of equal work. A cluster's count as one, and its SMs as one place."""

    tiles: int
    places: int

    @property
    def count(self) -> int:
        return math.ceil(self.tiles / self.places)

    @property
    def last(self) -> int:
        """The tiles of the last wave."""
        return self.tiles - (self.count - 1) * self.places

    @property
    def is_full(self) -> bool:
        return self.tiles >= FULL * self.count * self.places


class Shape(NamedTuple):
    """The problem with one of its sizes changed."""

    name: str
    value: int
    tiles: int


def waves_of(run: Run) -> Waves | None:
    """None if the tiles differ in work, as those of causal attention do."""
    if not (run.gpu and run.grid and run.cluster and len(run.blocks)):
        return None
    places = max(run.gpu.whole("sm_count") // math.prod(run.cluster), 1)
    _, cluster = np.unique(_leaders(run, run.blocks["block"]), return_inverse=True)
    flops = np.bincount(cluster, np.maximum(run.blocks["flops"], 0)).astype(np.int64)
    amounts = np.unique(flops[flops > 0])
    if len(amounts) < 2:
        return Waves(int(np.count_nonzero(flops)) or len(flops), places)
    # In a persistent grid, some CTAs have one tile more than the others.
    tile = amounts[1] - amounts[0]
    if len(amounts) == 2 and len(flops) <= places and amounts[0] % tile == 0:
        return Waves(int(flops.sum() // tile), len(flops))
    return None


def filling_shapes(run: Run, waves: Waves) -> list[Shape]:
    """The nearest that fill the waves, if the tiles that the grid stores tell which sizes count."""
    shapes = []
    for name, size, count in _tiled_sizes(run, waves.tiles):
        others = waves.tiles // count
        for counts in (range(count - 1, 0, -1), range(count + 1, MAX_GROWTH * count + 1)):
            if full := next((n for n in counts if Waves(n * others, waves.places).is_full), None):
                shapes.append(Shape(name, size // count * full, full * others))
    return sorted(shapes, key=lambda shape: abs(math.log(shape.tiles / waves.tiles)))[:MAX_SHAPES]


def _leaders(run: Run, blocks: Table) -> Table:
    """The first block of each one's cluster."""
    assert run.grid and run.cluster
    leaders, stride = np.zeros(len(blocks), np.int64), 1
    for extent, size in zip(run.grid, run.cluster, strict=True):
        leaders += blocks // stride % extent // size * size * stride
        stride *= extent
    return leaders


def _tiled_sizes(run: Run, tiles: int) -> list[tuple[str, int, int]]:
    """The parameters that are extents of the output, each with its value and its count of tiles."""
    stores = run.stores[run.stores["block"] == _leaders(run, run.stores["block"])]
    if len(stores):
        stores = stores[(stores["warp"] == stores["warp"][0]) & (stores["map"] == stores["map"][0])]
    if not len(stores) or len(stores) % tiles or stores["map"][0] < 0:
        return []
    firsts, tiling = stores[:: len(stores) // tiles], run.maps[stores["map"][0]]
    corners = [firsts[f"c{axis}"].astype(np.int64) for axis in range(min(len(tiling.dims), 5))]
    extents, tensor = tiling.dims[::-1], run.tensors.get(tiling.tensor)
    if tensor and len(tensor.shape) > 1 and all(tensor.shape):  # a map may split or reorder axes
        strides = (bits_of(tiling.dtype), *(8 * stride for stride in tiling.strides))
        bits = sum(corner * stride for corner, stride in zip(corners, strides, strict=False))
        element, extents, corners = bits // bits_of(tensor.dtype), tensor.shape, []
        for extent in extents[::-1]:
            element, corner = np.divmod(element, extent)
            corners.append(corner)
    counts = [len(np.unique(corner)) for corner in corners[::-1]]
    if math.prod(counts) != tiles:
        return []
    found, unused = [], {name: value for name, value in run.params.items() if type(value) is int}
    for extent, count in zip(extents, counts, strict=False):
        name = next((name for name, value in unused.items() if value == extent), None)
        if name and count > 1 and extent % count == 0:
            found.append((name, unused.pop(name), count))
    return found
