"""Which SM works on which tile of the output, and when, for the whole grid.

The Run knows when each block ran and which tiles it stored. Only for the CTAs that were followed
does it know when each of a block's tiles was finished, so the others are given the same pace.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.tiles import COORDINATES, Tile, joined, tile_of
from warpsight.sim.analysis.timeline import grouped
from warpsight.sim.run import Run
from warpsight.sim.tables import Action


class Task(NamedTuple):
    """One turn of an SM: a block of the grid, or one of the tiles of a persistent block."""

    sm: int
    start: int
    end: int
    block: int
    tiles: list[Tile]


def tasks(run: Run, weight: Callable[[Tile], float]) -> list[Task]:
    """In order of start. `weight` compares the work that tiles need."""
    tile_at = cache(lambda corner: tile_of(run, *corner))
    corners = run.stores[["map", *COORDINATES]].tolist()
    by_block: dict[int, list[list[Tile]]] = {}
    keys = [run.stores["block"], run.stores["warp"]]
    for (block, _), rows in grouped(np.arange(len(run.stores)), keys):
        stored = [tile for row in rows.tolist() if (tile := tile_at(corners[row]))]
        by_block.setdefault(block, []).append(joined(stored))

    finished = _when_stored(run, tile_at)
    found, pace = [], {}
    for block, sm, start, end in run.blocks[["block", "sm", "start", "end"]].tolist():
        turns = _turns(by_block.get(block, []))
        shares = np.cumsum([0, *(max(map(weight, tiles), default=1) for tiles in turns)])
        edges = (start + (end - start) * shares / shares[-1]).astype(int).tolist()
        for tiles, begins, ends in zip(turns, edges, edges[1:], strict=False):
            found.append(Task(sm, begins, ends, block, tiles))
            if times := [finished[sm, t.low] for t in tiles if (sm, t.low) in finished]:
                pace[ends] = max(times)
    return sorted(_at_pace(found, pace), key=lambda task: task.start)


def _at_pace(found: list[Task], pace: dict[int, int]) -> list[Task]:
    """Move the times, so that those which `pace` knows become the true ones."""
    last = max((task.end for task in found), default=0)
    planned, true = zip(*sorted((pace | {0: 0, last: last}).items()), strict=True)
    times = np.array([(task.start, task.end) for task in found]).reshape(-1, 2)
    moved = np.interp(times, planned, np.maximum.accumulate(true)).astype(int).tolist()
    return [task._replace(start=a, end=b) for task, (a, b) in zip(found, moved, strict=True)]


def _when_stored(run: Run, tile_at: Callable) -> dict[tuple[int, tuple[int, ...]], int]:
    stores = run.ops[run.ops["action"] == Action.TMA_STORE]
    rows = zip(stores[["sm", "end"]].tolist(), stores[["map", *COORDINATES]].tolist(), strict=True)
    return {(sm, tile.low): end for (sm, end), corner in rows if (tile := tile_at(corner))}


def _turns(by_warp: list[list[Tile]]) -> list[list[Tile]]:
    """Each warp stores its part of every turn. A warp with fewer stores covers several turns."""
    count = max(map(len, by_warp), default=0) or 1
    turns: list[list[Tile]] = [[] for _ in range(count)]
    for tiles in by_warp:
        for number, tile in enumerate(tiles):
            turns[number * count // len(tiles)].append(tile)
    return [joined(tiles) for tiles in turns]
