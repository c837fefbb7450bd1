"""The problem cut into tiles: those in flight on some SMs, and who makes each of the output."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from warpsight.sim.analysis.state.outputs import Task, tasks
from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.analysis.state.track import FOR_EVER, Track, intervals
from warpsight.sim.analysis.tiles import Tile
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action

Box = tuple[int, int, int, int]  # top, bottom, left, right


class Patch(NamedTuple):
    box: Box
    state: Literal["filling", "full", "reading", "running", "done", "skipped"]
    sm: int
    turn: int  # how many tasks its SM did before this one


@dataclass(frozen=True)
class Sheet:
    """A tensor, or the scores, as a matrix."""

    name: str
    about: str
    rows: int
    columns: int
    patches: Track[Patch]
    ruled: int = 0  # the side of the blocks to rule it into, if any


class Turn(NamedTuple):
    sm: int
    turn: int
    block: int
    stolen: bool  # taken through cluster launch control
    tile: str


@dataclass(frozen=True)
class TilingState:
    sheets: list[Sheet]
    turns: Track[Turn]


def tiling(run: Run, states: list[SmState]) -> TilingState:
    copies = [a for state in states for part in state.parts for a in part.accesses]
    example = {a.tile.tensor: a.tile for a in copies if a.tile and a.action == Action.TMA_LOAD}
    loaded = [example[name] for name in run.tensors if name in example]
    attention = states[0].attention if states else None
    axis, causal = NONE, False
    # The rows of a paged or packed cache are not positions in a sequence, so it has no such square.
    if attention and len(attention.q.shape) == 4 and attention.q.shape[0] == attention.k.shape[0]:
        q, k = attention
        axis = int(np.argmax(np.subtract(k.high, k.low)[:-1]))  # along the sequence
        causal = 0 < (run.launch.flops or 0) < 4 * math.prod(q.shape) * k.shape[axis]
        sheets = [_scores(states, q, k, axis, causal)]
    else:
        sheets = [_operand(states, tile) for tile in loaded[:3]]

    # A causal row of scores ends at the diagonal, so later rows take longer.
    work = tasks(run, lambda tile: tile.high[axis] if causal and axis < len(tile.high) else 1)
    counts: Counter[int] = Counter()
    numbered = []
    for task in work:
        numbered.append((task, counts[task.sm]))
        counts[task.sm] += 1
    steals = bool((run.ops["action"] == Action.CLC_QUERY).any())
    turns = intervals(
        (t.start, t.end, Turn(t.sm, n, t.block, steals and n > 0, " ".join(map(str, t.tiles[:2]))))
        for t, n in numbered
    )
    return TilingState(sheets + ([_output(run, numbered, axis)] if work else []), turns)


def _as_matrix(tile: Tile, axis: int) -> tuple[Box, int, int]:
    """Rows run along `axis`, by default the last but one, and columns along all the others."""
    axis = axis if 0 <= axis < len(tile.shape) else max(len(tile.shape) - 2, 0)
    left = right = 0
    for number, (low, high, size) in enumerate(zip(tile.low, tile.high, tile.shape, strict=True)):
        if number != axis:
            left, right = left * size + low, right * size + high - 1
    rows = tile.shape[axis]
    return (tile.low[axis], tile.high[axis], left, right + 1), rows, math.prod(tile.shape) // rows


def _operand(states: list[SmState], example: Tile) -> Sheet:
    patches = []
    for state in states:
        for track in state.contents:
            for start, end, now in zip(
                track.start.tolist(), track.end.tolist(), track.values, strict=True
            ):
                if now.state != "free" and now.state != "queued":
                    own = (tile for tile in now.held.tiles if tile[:2] == example[:2])
                    boxes = (_as_matrix(tile, NONE)[0] for tile in own)
                    patches += [(start, end, Patch(box, now.state, state.sm, 0)) for box in boxes]
    about = " × ".join(map(str, example.shape))
    return Sheet(example.tensor, about, *_as_matrix(example, NONE)[1:], intervals(patches))


def _output(run: Run, numbered: list[tuple[Task, int]], axis: int) -> Sheet:
    """The tensor that is stored first, or if its tiles are not known, the grid of blocks."""
    example = next((task.tiles[0] for task, _ in numbered if task.tiles), None)
    if example:
        name, (_, rows, columns) = example.tensor, _as_matrix(example, axis)
        about = " × ".join(map(str, example.shape)) if axis == NONE else "queries × heads"
    else:
        count = int(run.blocks["block"].max()) + 1
        across = run.grid[0] if run.grid and 0 < run.grid[0] < count else math.isqrt(count - 1) + 1
        name, about, rows, columns = "Blocks", "the grid", math.ceil(count / across), across
    patches = []
    for task, turn in numbered:
        row, column = divmod(task.block, columns)
        own = [_as_matrix(tile, axis)[0] for tile in task.tiles if tile.tensor == name]
        for box in own if example else [(row, row + 1, column, column + 1)]:
            patches.append((task.start, task.end, Patch(box, "running", task.sm, turn)))
            if run.cycles is not None:  # else the run hung, and nothing says that it finished
                patches.append((task.end, FOR_EVER, Patch(box, "done", task.sm, turn)))
    return Sheet(name, about, rows, columns, intervals(patches))


def _scores(states: list[SmState], q: Tile, k: Tile, axis: int, causal: bool) -> Sheet:
    """Blocks of Q·Kᵀ, each from its MMA on, for as long as its Q tile stays in shared memory."""
    patches = []
    for state in states:
        keys = {
            access.op: held.tile
            for part in state.parts
            for access, held in zip(part.accesses, state.held[part], strict=True)
            if access.action == Action.MMA and held.tile and held.tile.tensor == k.tensor
        }
        for part in state.parts:
            replaced = FOR_EVER
            for access, held in zip(part.accesses[::-1], state.held[part][::-1], strict=True):
                if access.writes:
                    replaced = access.start
                elif (rows := held.tile) and rows.tensor == q.tensor and access.op in keys:
                    block = keys[access.op]
                    box = rows.low[axis], rows.high[axis], block.low[axis], block.high[axis]
                    patches.append((access.start, access.end, Patch(box, "reading", state.sm, 0)))
                    patches.append((access.end, replaced, Patch(box, "done", state.sm, 0)))

    queries, width, step = q.shape[axis], k.shape[axis], k.high[axis] - k.low[axis]
    about = "queries × keys"
    sides = zip(q.low[:-1], q.high[:-1], strict=True)
    heads = math.prod(high - low for n, (low, high) in enumerate(sides) if n != axis)
    if heads > 1:
        about = f"GQA: {heads} heads in a tile"
    for top in range(0, queries, step) if causal else ():
        if (left := top + step + width - queries) < width:
            patches.append((0, FOR_EVER, Patch((top, top + step, left, width), "skipped", NONE, 0)))
    return Sheet(
        f"{q.tensor}·{k.tensor}ᵀ", about, queries, width, intervals(dict.fromkeys(patches)), step
    )
