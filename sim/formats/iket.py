"""The JSON that NVIDIA's IKET profiler writes.

Names and locations either stand in each range, or are indices into two tables of the file.
"""

from collections.abc import Sequence
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Raw

from warpsight.sim.errors import InputError
from warpsight.sim.formats.ranges import (
    MAX_BLOCKS,
    NamedRange,
    Small,
    Warps,
    WarpTrace,
    choose_launch,
    run_of_ranges,
)
from warpsight.sim.run import Run

Item = TypeVar("Item")
Nanoseconds = Annotated[int, Meta(ge=0, le=2**63 - 1)]  # since 1970: too large for a float
Count = Annotated[int, Meta(ge=0, lt=MAX_BLOCKS)]


class _Location(msgspec.Struct, rename="camel"):
    cta_id: tuple[Count, Count, Count]
    sm_id: Small
    warp_id: Small


class _Range(msgspec.Struct, rename="camel", gc=False):
    start_ts: Nanoseconds
    end_ts: Nanoseconds
    range_name: str | None = None
    range_name_idx: int | None = None
    warp_locs: tuple[_Location, ...] = ()
    warp_loc_idxs: tuple[int, ...] = ()


class _Lifetime(msgspec.Struct, rename="camel"):
    start_ts: Nanoseconds
    end_ts: Nanoseconds
    loc_idx: int | None = None


class _Launch(msgspec.Struct, rename="camel"):
    kernel_name: str
    ranges: Raw  # most of the file, and read for the chosen launch alone
    warp_lifetimes: list[_Lifetime] = []
    grid_dim_x: Count = 0
    grid_dim_y: Count = 0
    grid_dim_z: Count = 0
    block_dim_x: Small = 0
    block_dim_y: Small = 0
    block_dim_z: Small = 0


class _File(msgspec.Struct, rename="camel"):
    launches: list[_Launch]
    graph_launches: dict[str, list[_Launch]] | list[_Launch] = []
    string_table: list[str] = []
    location_table: list[_Location] = []


def read_iket(text: str, name: str, launch: int | None) -> Run:
    file = msgspec.json.decode(text, type=_File)
    graphs = file.graph_launches
    groups = graphs.values() if isinstance(graphs, dict) else [graphs]
    launches = file.launches + [each for group in groups for each in group]
    number = choose_launch([each.kernel_name for each in launches], launch, name)
    chosen = launches[number]
    grid = chosen.grid_dim_x, chosen.grid_dim_y, chosen.grid_dim_z

    warps = _warps(file, chosen, name)
    run = run_of_ranges(chosen.kernel_name, f"IKET trace, launch {number}", warps, name)
    run.time_us = int(run.ctas["end"].max()) / 1000
    run.grid = grid if all(grid) else None
    run.threads = chosen.block_dim_x * chosen.block_dim_y * chosen.block_dim_z or None
    run.notes.append("IKET counts nanoseconds and gives no clock, so times here are in ns.")
    return run


def _warps(file: _File, launch: _Launch, name: str) -> Warps:
    def entry(table: Sequence[Item], index: int | None, title: str) -> Item:
        if index is None or not 0 <= index < len(table):
            raise InputError(f"{name} is damaged: its {title} has no entry {index}.")
        return table[index]

    found: dict[tuple[tuple[int, int, int], int], WarpTrace] = {}

    def warp_at(place: _Location) -> WarpTrace:
        return found.setdefault((place.cta_id, place.warp_id), WarpTrace(place.sm_id))

    for each in msgspec.json.decode(launch.ranges, type=list[_Range]):
        label = each.range_name or entry(file.string_table, each.range_name_idx, "stringTable")
        # A range lists the warp of each of its events, and belongs to the one that opened it.
        opener = next(iter(each.warp_loc_idxs), None)
        place = next(iter(each.warp_locs), None)
        place = place or entry(file.location_table, opener, "locationTable")
        warp_at(place).ranges.append(NamedRange(each.start_ts, each.end_ts, label))
    for life in launch.warp_lifetimes:
        if life.loc_idx is not None:
            place = entry(file.location_table, life.loc_idx, "locationTable")
            warp_at(place).life = life.start_ts, life.end_ts

    across = max([launch.grid_dim_x, *(x + 1 for (x, _, _), _ in found)])
    down = max([launch.grid_dim_y, *(y + 1 for (_, y, _), _ in found)])
    return {(x + across * (y + down * z), index): w for ((x, y, z), index), w in found.items()}
