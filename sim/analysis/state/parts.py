"""Cutting shared memory and TMEM into the parts that hold one tile each."""

from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import is_tmem_copy
from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.tiles import COPY_COLUMNS, Tile, as_one, tile_copied
from warpsight.sim.ir.program import Region
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Space, Table

COPIES = (Action.TMA_LOAD, Action.TMA_STORE)
SMALLEST_BUFFER = 1024  # bytes; barriers and flags take less
MAX_SLOTS = 32  # a buffer with a longer first dimension is a matrix, not a ring


class PartAccess(NamedTuple):
    start: int
    end: int
    action: int
    writes: bool
    op: int  # NONE for a warp's own load or store
    site: int
    tile: Tile | None
    span: int
    footprint: int
    asked: int  # when a copy was queued, or a warp began to fetch what it stores
    source: str = ""  # the tensor that a warp's store copies from, if its line loads one
    operand: int = 0  # an MMA's come in order: A, B, and then the rest


@dataclass(eq=False)
class Part:
    """A slot of a buffer in shared memory, or some columns of TMEM."""

    space: Space
    buffer: str
    name: str
    low: int
    high: int
    accesses: list[PartAccess] = field(default_factory=list)


class _Copy(NamedTuple):
    """The first TMA copy to or from some bytes of shared memory."""

    low: int
    high: int
    barrier: int  # its address
    tile: Tile | None


def _touched(run: Run, footprints: Table, space: Space) -> Table:
    return run.ranges[np.isin(run.ranges["footprint"], footprints) & (run.ranges["space"] == space)]


def slots(run: Run, ops: Table, rank: int) -> list[Part]:
    """Of the buffers that copies or the tensor core use, or failing those, that threads write.

    `ops` are the rows that can reach into a CTA of this `rank`.
    """
    by_cp_async = run.spans["footprint"][run.spans["action"] == Action.GLOBAL_LOAD]
    by_units = run.ops["footprint"][run.ops["action"] != Action.CLC_QUERY]  # its answer is no tile
    used = _touched(run, np.union1d(by_units, by_cp_async), Space.SHARED)
    if not len(used):
        stores = run.spans["footprint"][run.spans["action"] == Action.SHARED_STORE]
        used = _touched(run, stores, Space.SHARED)
    extents = set(used[["low", "high"]].tolist())
    if not extents and run.failed:  # it hung before any data moved, so show the empty buffers
        extents = {(r.offset, r.offset + r.size) for r in run.regions if r.size >= SMALLEST_BUFFER}
    buffers: dict[tuple[int, int], list[Region]] = {}
    unnamed_to = 0
    for low, high in sorted(extents):
        if found := run.region_at(low):
            place = found[0].offset, found[0].size
            buffers[place] = [r for r in run.regions if (r.offset, r.size) == place]  # aliases too
        elif low >= unnamed_to:
            buffers[low, high - low] = [Region(f"bytes from {low}", low, high - low, 1, "")]
            unnamed_to = high
    copies = _first_copies(run, ops, rank)
    every = [regions for _, regions in sorted(buffers.items())]
    own = (regions for regions in every if not any(_borrows(regions[0], it[0]) for it in every))
    return [part for regions in own for part in _cut(regions, copies)]


def _borrows(region: Region, ring: Region) -> bool:
    """Whether it lies in a deeper ring or a larger buffer, whose slots then show what it holds."""
    inside = ring.offset <= region.offset and region.offset + region.size <= ring.offset + ring.size
    is_larger = (region.slots, region.size) < (ring.slots, ring.size)
    return inside and is_larger and ring.slots <= MAX_SLOTS


def _first_copies(run: Run, ops: Table, rank: int) -> list[_Copy]:
    ops = ops[np.isin(run.ops["action"][ops], COPIES)]
    footprints, firsts = np.unique(run.ops["footprint"][ops], return_index=True)
    first = dict(zip(footprints.tolist(), ops[firsts].tolist(), strict=True))
    ranges = _touched(run, footprints, Space.SHARED)
    rows = ranges[np.isin(ranges["rank"], (rank, NONE))][["footprint", "low", "high"]].tolist()
    addresses = follow(run.barriers["address"], run.ops["barrier"])
    found: dict[tuple[int, int], _Copy] = {}
    for op, low, high in sorted((first[footprint], *extent) for footprint, *extent in rows):
        tile = tile_copied(run, *run.ops[COPY_COLUMNS][op].tolist())
        found.setdefault((low, high), _Copy(low, high, int(addresses[op]), tile))
    return [found[extent] for extent in sorted(found)]


def _cut(regions: list[Region], copies: list[_Copy]) -> list[Part]:
    """At the slots that the kernel declares, but never through a copy, and again between tiles."""
    region, buffer = regions[0], " = ".join(each.name for each in regions)
    count = region.slots if 1 < region.slots <= MAX_SLOTS else 1
    edges = [region.offset + region.size * slot // count for slot in range(count + 1)]
    own = [copy for copy in copies if edges[0] <= copy.low and copy.high <= edges[-1]]

    def is_whole(edge: int) -> bool:
        return not any(copy.low < edge < copy.high for copy in own)

    parts, whole = [], []
    for low, high in pairwise(filter(is_whole, edges)):
        first, last = edges.index(low), edges.index(high)
        index = f"[{first}]" if last == first + 1 else f"[{first}:{last}]"
        name = region.name + index * (last - first < count)
        whole.append(Part(Space.SHARED, buffer, name, low, high))
        inside = [copy for copy in own if low <= copy.low < high]
        # An input's slot may be borrowed for the output, and stays one slot all the same.
        starts = _tile_starts([copy for copy in inside if copy.barrier != NONE] or inside)
        pieces = list({copy.low: copy for copy in starts if is_whole(copy.low)}.values())
        if len(pieces) < 2:
            parts.append(whole[-1])
            continue
        cuts = [low, *(copy.low for copy in pieces[1:]), high]
        for number, (piece, extent) in enumerate(zip(pieces, pairwise(cuts), strict=True), start=1):
            # A ring's slots stay side by side. A buffer of no declared slots has a row a tensor.
            row = f"part {number}" if count > 1 else piece.tile.tensor if piece.tile else "copies"
            parts.append(Part(Space.SHARED, f"{buffer}, {row}", f"{name}, part {number}", *extent))
    return parts if len(parts) <= MAX_SLOTS else whole


def _tile_starts(copies: list[_Copy]) -> list[_Copy]:
    """The first copy of each tile. Neighbours are one if they share a barrier and make a box."""
    starts = []
    for _, members in groupby(copies, lambda copy: (copy.barrier, copy.tile and copy.tile.tensor)):
        group = list(members)
        while group:
            tiles = [copy.tile for copy in group if copy.tile]
            count = next((n for n in range(len(tiles), 0, -1) if as_one(tiles[:n])), len(group))
            starts.append(group[0])
            group = group[count:]
    return starts


def tmem_parts(run: Run) -> list[Part]:
    """The accumulators, and outside them, what MMAs read and what tcgen05.cp writes."""
    is_mma, is_copy = run.ops["action"] == Action.MMA, is_tmem_copy(run.ops)
    by_mmas = _touched(run, run.ops["footprint"][is_mma & ~is_copy], Space.TMEM)
    by_copies = _touched(run, run.ops["footprint"][is_copy], Space.TMEM)

    def widest_first(ranges: Table) -> list[tuple[int, int]]:
        return sorted(set(ranges[["low", "high"]].tolist()), key=lambda each: (each[0], -each[1]))

    # Two accumulators may overlap, where the first is read before the second is begun.
    extents: list[tuple[int, int]] = []
    for low, high in widest_first(by_mmas[by_mmas["writes"] == 1]):
        if not extents or high > extents[-1][1]:
            extents.append((low, high))
    for ranges in (by_copies, by_mmas):
        for low, high in widest_first(ranges):
            if not any(low < end and begin < high for begin, end in extents):
                extents.append((low, high))
    return [Part(Space.TMEM, "TMEM", f"columns {a}:{b}", a, b) for a, b in sorted(extents)]
