"""The parts of one SM's shared memory and TMEM that hold tiles, and every access to them."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import COORDINATES
from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.state.tiles import Tile, tile_of
from warpsight.sim.ir.program import Region
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Space, Table

COPIES = (Action.TMA_LOAD, Action.TMA_STORE)
_OPS = (*COPIES, Action.MMA, Action.TMEM_LOAD, Action.TMEM_STORE)
_THREADS = (Action.SHARED_LOAD, Action.SHARED_STORE)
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


@dataclass(eq=False)
class Part:
    """A slot of a buffer in shared memory, or the columns of TMEM that an MMA sums into."""

    space: Space
    buffer: str
    name: str
    low: int
    high: int
    accesses: list[PartAccess] = field(default_factory=list)


def drawn_ctas(run: Run, sm: int) -> list[int]:
    """CTAs whose work on `sm` follows one another's. Those at work beside them are left out."""
    # A resident CTA may do nothing for long, as when it waits for another to free TMEM.
    issued = run.ops[run.ops["span"] != NONE]
    first = np.array(run.ctas["end"])
    np.minimum.at(first, run.warps["cta"][run.spans["warp"][issued["span"]]], issued["issue"])
    first = np.where(first == run.ctas["end"], run.ctas["start"], first)
    here = np.flatnonzero(run.ctas["sm"] == sm)
    chain: list[int] = []
    for cta in here[np.argsort(first[here], kind="stable")].tolist():
        if not chain or first[cta] >= run.ctas["end"][chain[-1]]:
            chain.append(cta)
    return chain


def drawn_from(run: Run, ctas: list[int]) -> Table:
    """For each row of `run.ctas` that is among these, when the one before it ends."""
    since = np.zeros(len(run.ctas), np.int64)
    since[ctas[1:]] = run.ctas["end"][ctas[:-1]]
    return since


def parts_of(run: Run, ctas: list[int]) -> list[Part]:
    """The parts of these CTAs, which share one layout, each with its accesses in order of start."""
    parts = [*_slots(run), *_accumulators(run)]
    ranges: dict[int, list[list[int]]] = {}
    columns = ["footprint", "rank", "space", "writes", "low", "high"]
    for footprint, *touched in run.ranges[columns].tolist():
        ranges.setdefault(footprint, []).append(touched)

    @cache
    def touched_by(footprint: int, rank: int) -> list[tuple[Part, bool]]:
        found = (
            (part, bool(writes))
            for its_rank, space, writes, low, high in ranges.get(footprint, ())
            for part in parts
            if its_rank == rank and space == part.space and low < part.high and part.low < high
        )
        return list(dict.fromkeys(found))

    # A peer's copy or MMA can reach into this CTA, so look at all that its cluster issued.
    first_of_cluster = np.arange(len(run.ctas)) - np.maximum(run.ctas["rank"], 0)
    rank_of = {first_of_cluster[cta]: int(run.ctas["rank"][cta]) for cta in ctas}
    by_cta = np.array([rank_of.get(first, NONE) for first in first_of_cluster], int)
    rank = by_cta[run.warps["cta"]][run.spans["warp"]]

    op_rank = follow(rank, run.ops["span"])
    rows = np.flatnonzero((op_rank != NONE) & np.isin(run.ops["action"], _OPS))
    ops = run.ops[rows]
    # A store has read its source once it lets go of the engine.
    ends = np.where(ops["action"] == Action.TMA_STORE, ops["free"], ops["end"])
    starts = np.where(ops["action"] == Action.TMA_LOAD, ops["issue"], ops["start"])
    sites = run.spans["site"][ops["span"]]
    listed = _rows(rows, op_rank[rows], starts, ends, ops["action"], sites, ops["footprint"])
    tile_at = cache(lambda corner: tile_of(run, *corner))
    for (op, its_rank, start, end, action, site, footprint), corner in zip(
        listed, ops[["map", *COORDINATES]].tolist(), strict=True
    ):
        for part, writes in touched_by(footprint, its_rank):
            part.accesses.append(PartAccess(start, end, action, writes, op, site, tile_at(corner)))

    rows = np.flatnonzero((rank != NONE) & np.isin(run.spans["action"], _THREADS))
    own = (run.spans[column][rows] for column in ("start", "end", "action", "site", "footprint"))
    for its_rank, start, end, action, site, footprint in _rows(rank[rows], *own):
        for part, writes in touched_by(footprint, its_rank):
            part.accesses.append(PartAccess(start, end, action, writes, NONE, site, None))

    for part in parts:
        part.accesses.sort(key=lambda access: access.start)
    return parts


def _rows(*columns: Table) -> list[list[int]]:
    return np.stack(columns, axis=1).tolist()


def _touched(run: Run, table: Table, actions: tuple[Action, ...], space: Space) -> Table:
    footprints = np.unique(table["footprint"][np.isin(table["action"], actions)])
    return run.ranges[np.isin(run.ranges["footprint"], footprints) & (run.ranges["space"] == space)]


def _slots(run: Run) -> list[Part]:
    """Of the buffers that TMA or the tensor core use, or failing those, that threads write."""
    used = _touched(run, run.ops, (*COPIES, Action.MMA), Space.SHARED)
    if not len(used):
        used = _touched(run, run.spans, (Action.SHARED_STORE,), Space.SHARED)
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
    parts = []
    for (offset, size), regions in sorted(buffers.items()):
        name, count = " = ".join(region.name for region in regions), max(regions[0].slots, 1)
        count = count if count <= MAX_SLOTS else 1
        for slot in range(count):
            low, high = offset + size * slot // count, offset + size * (slot + 1) // count
            own = f"{regions[0].name}[{slot}]" if count > 1 else regions[0].name
            parts.append(Part(Space.SHARED, name, own, low, high))
    return parts


def _accumulators(run: Run) -> list[Part]:
    used = _touched(run, run.ops, (Action.MMA,), Space.TMEM)
    parts: list[Part] = []
    for low, high in sorted(set(used[used["writes"] == 1][["low", "high"]].tolist())):
        if not parts or low >= parts[-1].high:
            parts.append(Part(Space.TMEM, "TMEM", f"columns {low}:{high}", low, high))
    return parts
