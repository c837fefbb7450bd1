"""From the naive GEMM to tiles, and the traffic that they save."""

from collections import defaultdict
from functools import partial

import numpy as np

from warpsight.scenes.figures.cards import summing_up
from warpsight.scenes.figures.charts import Row, figure, shrinking
from warpsight.scenes.lettering import byte_size, inside
from warpsight.scenes.motion import faded, part, staggered
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    INK,
    PANEL,
    PAPER,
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
    between,
    during,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard
from warpsight.scenes.subject import Gemm, Subject, gemm_of, is_finished_simulation
from warpsight.sim.dtypes import bits_of
from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import ELEMENT_BYTES, gemm_loads

SIDE, TILE, STEP = 8, 4, 2  # of the small example: its matrices, its tile, and a step along K
REAL_TILES = (8, 32, 128)
A, B, D = Area(100, 368, 240, 240), Area(356, 112, 240, 240), Area(356, 368, 240, 240)
SM, CELL = Area(700, 112, RIGHT - 700, 310), 28
HELD_A, HELD_B, HELD_D = (716, 176), (966, 176), (1104, 176)  # their corners in the SM
ASIDE = Area(680, 120, RIGHT - 680, 480)


def fits(run: Run) -> bool:
    return is_finished_simulation(run) and bool(gemm_of(run) and run.traffic)


def storyboard(subject: Subject) -> Storyboard:
    run, say, gemm = subject.run, subject.say, gemm_of(subject.run)
    assert gemm and run.traffic
    example = Source("simulated", say("example", side=SIDE), say("a_count"))
    each, naive, tiled = (_loads(n, n, SIDE, t) for n, t in ((1, 1), (SIDE, 1), (SIDE, TILE)))
    one, four = partial(_working, say, 1), partial(_working, say, TILE)
    chapters = {
        say("title"): [Beat(say("question"), _sweeping, example, 8, defines=("GEMM",))],
        say("naive_way"): [
            Beat(say("one_result", loads=each), partial(one, 0, 1), example, 7),
            Beat(say("again"), partial(one, 1, 4), example, 9),
            Beat(say("naive_total", loads=naive, side=SIDE), partial(one, 4, SIDE**2), example, 8),
        ],
        say("tiles"): [
            Beat(say("load_strips", tile=TILE), partial(four, 0, 0.5), example, 5),
            Beat(say("reuse", tile=TILE, results=TILE**2), partial(four, 0.5, 1), example, 6),
            Beat(
                say("tiled_total", loads=tiled, naive=naive),
                partial(four, 1, 4),
                example,
                9,
                poster=True,
            ),
            Beat(say("steps"), partial(_stepping, say), example, 10),
        ],
        say("full_size"): _traffic(say, run, gemm),
    }
    saving = _bytes_loaded(gemm, 1) / max(run.traffic.loaded, 1)
    points = [
        say("point_reuse"),
        say("point_room"),
        say("point_saving", saving=f"{saving:,.{saving < 10:d}f}"),
    ]
    ending = summing_up(say, points, partial(four, 0, 4), Source.of(run))
    return Storyboard([*(Chapter(*each) for each in chapters.items()), ending])


def _loads(m: int, n: int, k: int, tile: int) -> int:
    return round(gemm_loads(m, n, k, tile, "fp16") / ELEMENT_BYTES["fp16"])


def _bytes_loaded(gemm: Gemm, tile: int) -> float:
    return _loads(gemm.m, gemm.n, gemm.k, tile) * bits_of(gemm.dtype) / 8


def _of(matrix: Area, row: float, column: float, rows: float = 1, columns: float = 1) -> Area:
    return matrix.part(column / SIDE, row / SIDE, (column + columns) / SIDE, (row + rows) / SIDE)


def _held(corner: tuple[int, int], row: int, column: int, rows: int = 1, columns: int = 1) -> Area:
    return Area(corner[0] + column * CELL, corner[1] + row * CELL, columns * CELL, rows * CELL)


MATRICES: list[Shape] = [
    Bars(tuple(c.inset(1) for m in (A, B, D) for c in m.cells(SIDE, SIDE)), mix(PAPER, RULE, 0.6)),
    Label("A", A.x - 14, A.centre[1], 32, anchor="right", style="bold"),
    Label("Bᵀ", B.x - 14, B.centre[1], 32, anchor="right", style="bold"),
    Label("D", D.right + 14, D.centre[1], 32, style="bold"),
]


def _strips(row: float, column: float, tile: float, fill: bool = False) -> list[Shape]:
    """A tile of D, and what it needs of A and B."""
    areas = (
        _of(A, row, 0, tile, SIDE),
        _of(B, 0, column, SIDE, tile),
        _of(D, row, column, tile, tile),
    )
    return [
        Box(area, colour, None, 0, 0.6) if fill else Box(area, None, INK, 0)
        for area, colour in zip(areas, (TMA, TMA, TENSOR), strict=True)
    ]


def _done(tile: int, count: int) -> Bars:
    cells = D.cells(SIDE // tile, SIDE // tile)[:count]
    return Bars(
        tuple(c.inset(1) for own in cells for c in own.cells(tile, tile)), mix(PAPER, TENSOR, 0.6)
    )


def _sweeping(progress: float) -> list[Shape]:
    done = min(int(SIDE**2 * progress**2), SIDE**2 - 1)
    formula = inside("D = A · Bᵀ", ASIDE, 64, style="bold")
    return [*MATRICES, _done(1, done), *_strips(*divmod(done, SIDE), 1, fill=True), *formula]


def _sm(say: Script) -> list[Shape]:
    title = Area(SM.x + 16, SM.y + 10, SM.width - 32, 40)
    return [Box(SM, PANEL, RULE), *inside(say("on_the_sm"), title, anchor="left", style="bold")]


def _working(say: Script, tile: int, first: float, last: float, progress: float) -> list[Shape]:
    """Tiles of D are made in turn. Each is loaded for, multiplied, and stored."""
    many = last - first > SIDE
    position = between(first, last, progress**2 if many else progress)
    number = min(int(position), (SIDE // tile) ** 2 - 1)
    now = 1 if many else position - number  # at speed, flying elements would only flicker
    row, column = (tile * each for each in divmod(number, SIDE // tile))
    counts = np.zeros((2, SIDE), int)  # of each row of A, and each column of Bᵀ
    for earlier in range(number + (now >= 0.5)):
        for side, at in enumerate(divmod(earlier, SIDE // tile)):
            counts[side, at * tile : (at + 1) * tile] += 1
    heat, numbers = defaultdict(list), list[Shape]()
    for side, index, k in np.ndindex(2, SIDE, SIDE):
        if count := int(counts[side, index]):
            cell = _of(B, k, index) if side else _of(A, index, k)
            heat[count].append(cell.inset(1))
            numbers.append(Label(str(count), *cell.centre, SMALL, anchor="centre"))
    shapes = [
        *MATRICES,
        *(Bars(tuple(cells), mix(PAPER, TMA, 0.2 + 0.06 * n)) for n, cells in heat.items()),
        _done(tile, number + (now >= 1)),
        *numbers,
        *_strips(row, column, tile),
        *_sm(say),
    ]
    for k in range(SIDE):
        come = staggered(during(now, 0, 0.5), k, SIDE, 0.5)
        used = int(during(now, 0.5, 0.85) * SIDE - 1e-9) == k and 0.5 < now < 0.85
        ways = [(_of(A, row + n, k), _held(HELD_A, n, k)) for n in range(tile)]
        ways += [(_of(B, k, column + n), _held(HELD_B, k, n)) for n in range(tile)]
        cells = tuple(start.towards(end, come).inset(1) for start, end in ways)
        shapes += [Bars(cells, TENSOR if used else SHARED if come == 1 else TMA)] * (come > 0)
    result = _held(HELD_D, 0, 0, tile, tile).towards(
        _of(D, row, column, tile, tile), part(now, 0.85, 1)
    )
    shade = mix(PANEL, TENSOR, round(0.1 + 0.5 * during(now, 0.5, 0.85), 2))
    shapes += [Bars(tuple(c.inset(1) for c in result.cells(tile, tile)), shade)] * (now < 1)
    loads = round((number + during(now, 0.05, 0.5)) * _loads(tile, tile, SIDE, tile))
    return [
        *shapes,
        *figure(say("loaded"), f"{loads:,}", Area(SM.x, 460, 270, 120), TMA),
        *figure(
            say("results"), f"{(number + (now >= 1)) * tile**2}", Area(1000, 460, 230, 120), TENSOR
        ),
    ]


def _stepping(say: Script, progress: float) -> list[Shape]:
    """The SM holds only one step's tiles of A and B at a time."""
    step, now = divmod(min(progress, 0.999) * SIDE / STEP, 1)
    k, come = int(step) * STEP, part(now, 0, 0.55)
    tiles = (
        (_of(A, 0, k, TILE, STEP), _held(HELD_A, 0, 3, TILE, STEP), TILE, STEP),
        (_of(B, k, 0, STEP, TILE), _held(HELD_B, 1, 0, STEP, TILE), STEP, TILE),
    )
    summed = (step + during(now, 0.6, 1)) * STEP / SIDE
    result = _held(HELD_D, 0, 0, TILE, TILE).cells(TILE, TILE)
    shapes = [*MATRICES, *_strips(0, 0, TILE), *_sm(say)]
    shapes.append(
        Bars(tuple(c.inset(1) for c in result), mix(PANEL, TENSOR, round(0.1 + 0.8 * summed, 2)))
    )
    for start, end, rows, columns in tiles:
        colour = mix(SHARED, TENSOR, round(during(now, 0.6, 1), 1)) if come == 1 else TMA
        cells = start.towards(end, come).cells(rows, columns)
        shapes += [Box(start, None, TMA, 0), Bars(tuple(c.inset(1) for c in cells), colour)]
    return shapes + figure(
        say("step"), f"{int(step) + 1} / {SIDE // STEP}", Area(SM.x, 460, 400, 120)
    )


def _traffic(say: Script, run: Run, gemm: Gemm) -> list[Beat]:
    assert run.traffic
    tiles = [tile for tile in REAL_TILES if not (gemm.m % tile or gemm.n % tile)]
    sizes = {say("naive"): _bytes_loaded(gemm, 1)}
    sizes |= {say("tiles_of", tile=tile): _bytes_loaded(gemm, tile) for tile in tiles}
    rows = [Row(name, size, byte_size(size), TMA) for name, size in sizes.items()]
    own = {say("from_l2"): run.traffic.loaded, say("from_hbm"): run.traffic.from_hbm}
    rows += [Row(name, size, byte_size(size), TENSOR) for name, size in own.items()]

    def counted(progress: float) -> list[Shape]:
        tile = _strips(0, 0, between(0.3, TILE, progress), fill=True)
        return MATRICES + tile + shrinking(rows, ASIDE, progress * len(sizes))

    def shared(progress: float) -> list[Shape]:
        """A second SM's tile comes beside the first, and needs the same rows of A."""
        second = faded(_strips(0, TILE * progress, TILE, fill=True), min(5 * progress, 1))
        chart = shrinking(rows, ASIDE, len(sizes) + 2 * progress)
        return MATRICES + _strips(0, 0, TILE, fill=True) + second + chart

    source = Source.of(run, say("blue_is_counted"))
    counts = say("real_size", m=gemm.m, n=gemm.n, k=gemm.k, naive=rows[0].text)
    simulated = say("real_kernel", l2=rows[-2].text, hbm=rows[-1].text)
    return [Beat(counts, counted, source, 10), Beat(simulated, shared, source, 6)]
