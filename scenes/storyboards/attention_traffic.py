"""The first chapters of `attention`: one head's bytes, as three kernels and as one."""

import math
from functools import partial
from itertools import groupby

from warpsight.scenes.figures.charts import Row, bar_rows, figure
from warpsight.scenes.lettering import byte_size, inside
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    RIGHT,
    RULE,
    SHARED,
    SMALL,
    TENSOR,
    TMA,
    Area,
    Bars,
    Box,
    Label,
    Shape,
    arrow,
    during,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, still
from warpsight.scenes.subject import attention_length
from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import (
    HEAD_DIM,
    Q_ROWS,
    TensorTraffic,
    fused_attention,
    standard_attention,
)

DTYPE = "fp16"
MEMORY = Area(LEFT, 104, RIGHT - LEFT, 262)
SQUARE, THIN = 200, 22  # the sides of an N × N matrix, and the width of an N × d one
PLACES = {"Q, K": 190, "S": 420, "P": 760, "V": 985, "O": 1110}  # the middle of each, in HBM
KERNELS = Area(120, 470, 1060, 70).cells(1, 3, 60)
SCORES, MAX_BLOCKS = Area(200, 190, 416, 416), 16


def traffic_chapters(run: Run) -> list[Chapter]:
    length = attention_length(run)
    assert length and run.traffic
    standard, fused = standard_attention(length, DTYPE), fused_attention(length, DTYPE)
    apart, together = (sum(each.size for each in kind) for kind in (standard, fused))
    square = next(each.size for each in standard if each.tensor == "S")
    subject = f"One head: N = {length:,} queries and keys, dimension {HEAD_DIM}, {DTYPE}"
    source = Source("simulated · a count", subject, "Not to scale")
    first = (
        f"Standard attention is three kernels. The first writes all {length:,} × {length:,} scores "
        f"to memory: {byte_size(square)}."
    )
    second = (
        f"Softmax reads them and writes P, and the third reads P. In all, {byte_size(apart)} moves."
    )
    three = [
        Beat(first, partial(_three_kernels, standard, 0, 2), source, motion=3),
        Beat(second, partial(_three_kernels, standard, 2, len(standard)), source, motion=6),
    ]
    sweep = (
        f"FlashAttention holds {Q_ROWS} queries on an SM, and streams K and V past them. Each "
        "block of scores is used there, and dropped."
    )
    rows = [
        Row(name, size, byte_size(size), TMA)
        for name, size in (("Three kernels", apart), ("FlashAttention", together))
    ]
    output = list(run.tensors.values())[-1]
    heads = max(math.prod(output.shape) // (length * output.shape[-1]), 1)
    for name, size in (("L2", run.traffic.loaded), ("HBM", run.traffic.from_hbm)):
        own = (size + run.traffic.stored) / heads
        rows.append(Row(f"This kernel, at {name}", own, byte_size(own), TENSOR))
    chart = still(bar_rows(rows, Area(LEFT, 150, RIGHT - LEFT, 420), len(rows)))
    saved = (
        f"A head now moves {rows[1].text} instead of {rows[0].text}. Simulated, {rows[-1].text} of "
        "this kernel's traffic reaches HBM."
    )
    one = [
        Beat(sweep, partial(_one_kernel, length), source, motion=8),
        Beat(saved, chart, Source.of(run, "For one head. Blue bars are counts"), study=1),
    ]
    return [Chapter("Three kernels", three), Chapter("One kernel", one)]


def _three_kernels(
    transfers: list[TensorTraffic], first: int, last: int, progress: float
) -> list[Shape]:
    position = first + (last - first) * progress
    shapes: list[Shape] = [Box(MEMORY, PANEL), Label("HBM", LEFT + 14, MEMORY.y + 24, style="bold")]
    matrices = {}
    for tensor, x in PLACES.items():
        width = SQUARE if tensor in ("S", "P") else THIN * len(tensor.split())
        matrices[tensor] = area = Area(x - width / 2, MEMORY.bottom - SQUARE - 14, width, SQUARE)
        written = any(each.tensor == tensor and each.writes for each in transfers)
        shapes.append(Box(area, PAPER if written else mix(PAPER, TMA, 0.6), RULE, 0))
        name = f"{tensor}: N × N" if width == SQUARE else tensor
        shapes.append(Label(name, x, MEMORY.y + 26, anchor="centre", style="bold"))
    moved, number = 0.0, 0
    for (kernel, own), box in zip(groupby(transfers, lambda t: t.kernel), KERNELS, strict=True):
        shapes.append(Box(box, PANEL, COMPUTE if "softmax" in kernel else TENSOR))
        shapes += inside(kernel, box, 26, style="bold")
        for each in own:
            done, matrix = during(position, number, number + 1), matrices[each.tensor]
            number, moved = number + 1, moved + done * each.size
            if not done:
                continue
            at = min(max(box.centre[0], matrix.x + THIN / 2), matrix.right - THIN / 2)
            ends = (at, MEMORY.bottom + 6), (at, box.y - 8)
            shapes.append(arrow(*(ends[::-1] if each.writes else ends), TMA))
            shapes.append(Label(byte_size(each.size), at + 10, 420, SMALL, INK))
            if each.writes:
                shapes.append(Box(matrix.part(0, 0, 1, done), mix(PAPER, TMA, 0.6), radius=0))
    shapes.append(Label("Moved:", 630, 586, 28, QUIET, "right"))
    return [*shapes, Label(byte_size(moved), 644, 586, 32, style="bold")]


def _one_kernel(length: int, progress: float) -> list[Shape]:
    """Two groups of queries, one after the other. Only the block at hand exists."""
    blocks = min(max(math.ceil(length / Q_ROWS), 2), MAX_BLOCKS)
    row = int(progress >= 0.5)
    along = (blocks - 1) * during(progress, 0.05 + 0.5 * row, 0.45 + 0.5 * row)
    top, left, side = row / blocks, along / blocks, 1 / blocks
    keys = Area(SCORES.x, SCORES.y - 52, SCORES.width, 36)
    queries, output = (
        Area(x, SCORES.y, 36, SCORES.height) for x in (SCORES.x - 52, SCORES.right + 16)
    )
    gone = (SCORES.part(0, 0, 1, top), SCORES.part(0, top, left, top + side))
    _, streamed, _ = fused_attention(length, DTYPE)
    passes = math.ceil(length / Q_ROWS)
    return [
        Bars((keys, queries, output), mix(PAPER, TMA, 0.3)),
        Bars(tuple(SCORES.cells(blocks, blocks, 2)), PANEL),
        Bars(gone, mix(PANEL, RULE, 0.5)),
        Box(keys.part(left, 0, left + side, 1), SHARED, radius=0),
        Box(queries.part(0, top, 1, top + side), SHARED, radius=0),
        Box(output.part(0, 0, 1, top + side * (along == blocks - 1)), TMA, radius=0),
        Box(SCORES.part(left, top, left + side, top + side), TENSOR, radius=0),
        Label("K and V", keys.centre[0], keys.y - 20, anchor="centre", style="bold"),
        Label("Q", queries.x - 14, queries.centre[1], anchor="right", style="bold"),
        Label("O", output.right + 14, output.centre[1], style="bold"),
        *figure("S and P", "stay on the SM", Area(820, 170, 410, 120), TENSOR),
        *figure("Passes over K and V", f"{passes:,}", Area(820, 320, 410, 120)),
        *figure("Each pass reads", byte_size(streamed.size / passes), Area(820, 470, 410, 120)),
    ]
