"""From the naive GEMM to tiles, the traffic that they save, and tiles over the SMs in waves."""

from functools import partial

import numpy as np

from warpsight.scenes.figures.cards import conclusion, question
from warpsight.scenes.figures.charts import Row, bar_rows, figure
from warpsight.scenes.figures.grid import SHADES, Grid
from warpsight.scenes.figures.playback import Window, playing
from warpsight.scenes.lettering import byte_size, percent
from warpsight.scenes.shapes import (
    LEFT,
    PAPER,
    QUIET,
    RIGHT,
    RULE,
    SHARED,
    TENSOR,
    TMA,
    WAITING,
    Area,
    Bars,
    Box,
    Label,
    Shape,
    between,
    during,
    eased,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.subject import Gemm, Subject, gemm_of, is_finished_simulation
from warpsight.sim.analysis.state.tiling import tiling
from warpsight.sim.analysis.wording import counted
from warpsight.sim.dtypes import bits_of
from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import ELEMENT_BYTES, gemm_loads
from warpsight.sim.teaching.waves import sm_use, static_schedule

SIDE, TILE = 8, 4  # of the small example
REAL_TILES = (8, 32, 128)
A, B, D = Area(130, 372, 240, 240), Area(390, 112, 240, 240), Area(390, 372, 240, 240)
EXAMPLE = Source("simulated · a count", f"An example: D = A·Bᵀ, all {SIDE} × {SIDE}")
MAX_WAVES = 10  # that are drawn


def fits(run: Run) -> bool:
    return is_finished_simulation(run) and bool(gemm_of(run) and run.traffic)


def storyboard(subject: Subject) -> Storyboard:
    run = subject.run
    gemm = gemm_of(run)
    assert gemm and run.gpu and run.traffic
    grid = Grid(tiling(run, []), run.gpu.whole("sm_count"))
    saving = _bytes_loaded(gemm, 1) / max(run.traffic.loaded, 1)
    asked = "Every GEMM does the same sums. Why do some move far fewer bytes?"
    points = [
        "A tile of side T uses each loaded element T times, so it needs 1/T of the loads.",
        f"The naive count is {saving:,.{saving < 10:d}f}× what this kernel reads from L2.",
        "Tiles run in waves, and a part of a wave takes as long as a whole one.",
    ]
    chapters = [_naive(), _tiled(), _traffic(run, gemm), _waves(run, grid)]
    source = Source.of(run)
    return Storyboard([question("Tiling", asked, source), *chapters, conclusion(points, source)])


def _elements_loaded(m: int, n: int, k: int, tile: int) -> int:
    return round(gemm_loads(m, n, k, tile, "fp16") / ELEMENT_BYTES["fp16"])


def _bytes_loaded(gemm: Gemm, tile: int) -> float:
    return _elements_loaded(gemm.m, gemm.n, gemm.k, tile) * bits_of(gemm.dtype) / 8


def _example(tile: int, first: int, last: int, progress: float) -> list[Shape]:
    """Tiles `first` to `last` of D are computed in turn. The strips slide from one to the next."""
    across = SIDE // tile
    position = between(first, last, progress)
    before, slid = int(position), eased(during(position % 1, 0, 0.6))
    places = divmod(before, across), divmod(min(before + 1, last), across)
    row, column = (between(a, b, slid) / across for a, b in zip(*places, strict=True))
    done, size = before + 1 + (slid == 1), 1 / across
    loads = done * _elements_loaded(tile, tile, SIDE, tile)
    colour = TMA if tile == 1 else SHARED
    rules = [
        strip
        for matrix in (A, B, D)
        for n in range(1, SIDE)
        for edges in [(n / SIDE - 0.004, n / SIDE + 0.004)]
        for strip in (matrix.part(edges[0], 0, edges[1], 1), matrix.part(0, edges[0], 1, edges[1]))
    ]
    return [
        Bars((A, B, D), mix(PAPER, RULE, 0.6)),
        Bars(tuple(D.cells(across, across)[:done]), SHADES[0]),
        Box(A.part(0, row, 1, row + size), colour, radius=0),
        Box(B.part(column, 0, column + size, 1), colour, radius=0),
        Box(D.part(column, row, column + size, row + size), TENSOR, radius=0),
        Bars(tuple(rules), PAPER),
        Label("A", A.x - 18, A.centre[1], 32, anchor="right", style="bold"),
        Label("Bᵀ", B.right + 18, B.centre[1], 32, style="bold"),
        Label("D", D.right + 18, D.centre[1], 32, style="bold"),
        *figure("Results", f"{done * tile**2}", Area(830, 150, 400, 120), TENSOR),
        *figure("Elements loaded", f"{loads:,}", Area(830, 300, 400, 120), colour),
        *figure("Loads for each result", f"{loads / done / tile**2:g}", Area(830, 450, 400, 120)),
    ]


def _naive() -> Chapter:
    each, total = (_elements_loaded(side, side, SIDE, 1) for side in (1, SIDE))
    first = f"One element of D is a row of A times a column of Bᵀ. Here that takes {each} loads."
    second = "The naive kernel starts afresh for each element, and loads the same row again."
    third = f"In the end it has made {total:,} loads, though A and B hold {2 * SIDE**2} elements."
    beats = [
        Beat(first, partial(_example, 1, 0, 0), EXAMPLE),
        Beat(second, partial(_example, 1, 0, SIDE - 1), EXAMPLE, motion=5),
        Beat(third, partial(_example, 1, SIDE**2 - 1, SIDE**2 - 1), EXAMPLE),
    ]
    return Chapter("The naive GEMM", beats)


def _tiled() -> Chapter:
    naive, total = (_elements_loaded(SIDE, SIDE, SIDE, tile) for tile in (1, TILE))
    first = (
        f"Now compute a {TILE} × {TILE} tile at once. Its strips go into shared memory, where each "
        f"element is used {TILE} times."
    )
    second = f"The same {SIDE**2} results now take {total:,} loads instead of {naive:,}."
    beats = [
        Beat(first, partial(_example, TILE, 0, 0), EXAMPLE),
        Beat(second, partial(_example, TILE, 0, (SIDE // TILE) ** 2 - 1), EXAMPLE, 4, poster=True),
    ]
    return Chapter("Tiles", beats)


def _traffic(run: Run, gemm: Gemm) -> Chapter:
    assert run.traffic
    tiles = [tile for tile in REAL_TILES if not (gemm.m % tile or gemm.n % tile)]
    sizes = {"Naive": _bytes_loaded(gemm, 1)}
    sizes |= {f"{tile} × {tile} tiles": _bytes_loaded(gemm, tile) for tile in tiles}
    rows = [Row(name, size, byte_size(size), TMA) for name, size in sizes.items()]
    own = {"This kernel, from L2": run.traffic.loaded, "of which from HBM": run.traffic.from_hbm}
    rows += [Row(name, size, byte_size(size), TENSOR) for name, size in own.items()]
    chart = partial(bar_rows, rows, Area(LEFT, 120, RIGHT - LEFT, 480))
    source = Source.of(run, "Blue bars are counts. L2 merges some requests")
    counts = (
        f"At full size, {gemm.m:,} × {gemm.n:,} × {gemm.k:,}, the naive way loads {rows[0].text}. "
    ) + f"With {rows[-3].name}, it is {rows[-3].text}." * bool(tiles)
    simulated = (
        f"Simulated, this kernel reads {rows[-2].text} from L2. Of that, {rows[-1].text} has "
        "to come from HBM."
    )
    beats = [
        Beat(counts, still(chart(len(sizes))), source, study=1),
        Beat(simulated, still(chart(len(rows))), source),
    ]
    return Chapter("The traffic saved", beats)


def _waves(run: Run, grid: Grid) -> Chapter:
    source = Source.of(run, "Times on most SMs are estimates")
    early = 0.7 * float(grid.turns.end[: grid.wave].min())
    last = grid.tiles - (grid.waves - 1) * grid.wave
    first = (
        f"This kernel cuts the output into {counted(grid.tiles, 'tile')}. The {grid.sms} SMs "
        f"work on {grid.wave:,} at once, which is a wave."
    )
    second = (
        f"An SM that finishes takes another tile. It takes {counted(grid.waves, 'wave')}, and the "
        f"last has {counted(last, 'tile')}."
    )
    if grid.waves == 1:
        second = f"One wave is all there is, and it uses {len(set(grid.on_sm))} of the SMs."
    beats = [
        playing(first, grid.shapes, Window(0, early), 3, source),
        playing(second, grid.shapes, Window(early, grid.end), 10, source),
    ]
    whole = min(grid.waves, MAX_WAVES - 1) * grid.sms
    uses = [sm_use(static_schedule(np.ones(n), grid.sms), grid.sms) for n in (whole, whole + 1)]
    captions = (
        f"{whole:,} equal tiles would make {counted(whole // grid.sms, 'full wave')}.",
        f"One tile more costs a whole wave, and the SMs' use falls to {percent(uses[1])}.",
    )
    source = Source("simulated · a schedule", f"Equal tiles on {grid.sms} SMs, one at a time")
    for more, (caption, use) in enumerate(zip(captions, uses, strict=True)):
        beats.append(Beat(caption, still(_quantised(whole, more, grid.sms, use)), source))
    return Chapter("Waves", beats)


def _quantised(whole: int, more: int, sms: int, use: float) -> list[Shape]:
    """A column for each wave, and a row for each SM."""
    *columns, spare = Area(130, 142, 720, 444).cells(1, whole // sms + 1, 4)
    shapes: list[Shape] = [Label("SMs", 118, 364, colour=QUIET, anchor="right")]
    for number, column in enumerate([*columns, *[spare] * more]):
        shapes.append(Box(column, WAITING if column == spare else SHADES[number % 2], radius=0))
        shapes.append(Label(f"{number + 1}", column.centre[0], 120, anchor="centre"))
    return [
        *shapes,
        Label("wave", 118, 120, colour=QUIET, anchor="right"),
        *[Box(spare.part(0, 0, 1, 1 / sms), TENSOR, radius=0)] * more,
        *[Label("← 1 tile", spare.right + 8, spare.y + 2, colour=TENSOR)] * more,
        *figure("Tiles", f"{whole + more:,}", Area(940, 200, 280, 120)),
        *figure("SMs' use", percent(use), Area(940, 380, 280, 120)),
    ]
