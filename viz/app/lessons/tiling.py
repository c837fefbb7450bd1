"""Naive against tiled GEMM, and the traffic that tiling saves."""

from warpsight.sim.run import Run
from warpsight.sim.teaching.evidence import asked_by_threads
from warpsight.sim.teaching.traffic import gemm_loads
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    in_bytes,
    time_of,
)

SIDE = 256  # small, because every load of these kernels is simulated
NAIVE, NAIVE_CTA = 1, 8  # the naive kernel's CTAs are as small as the smallest tiled kernel's
TILES = {NAIVE: "no tiles"} | {tile: f"{tile} × {tile}" for tile in (8, 16, 32)}
SQUARE, TOP = 170, 44  # of each matrix
ASKED = "Loaded by all threads"


def _loads(tile: int) -> float:
    return gemm_loads(SIDE, SIDE, SIDE, tile, "fp32")


def picture(tile: int) -> Picture:
    drawing = Drawing("The strips of A and B that one tile of D needs, and the bytes loaded")
    _draw_matrices(drawing, tile)
    _draw_bars(drawing, tile)
    figures = {
        "Each element is loaded": f"{SIDE // tile} times",
        ASKED: in_bytes(_loads(tile)),
        "Each loaded value is used": "once" if tile == NAIVE else f"{tile} times",
    }
    return Picture(drawing, figures)


def _draw_matrices(drawing: Drawing, tile: int) -> None:
    a, b, d = (18 + (SQUARE + 32) * i for i in range(3))
    side, at = max(SQUARE * tile / SIDE, 2), SQUARE * 3 / 8
    for x, name in ((a, "A"), (b, "Bᵀ"), (d, "D")):
        drawing.text(x, 22, f"{name}, {SIDE} × {SIDE} floats", "strong")
        drawing.box(x, TOP, SQUARE, SQUARE, "faint")
    for x, sign in ((b, "×"), (d, "=")):
        drawing.text(x - 16, TOP + SQUARE / 2, sign, "strong", "middle")
    drawing.box(a, TOP + at, SQUARE, side, "tma")
    drawing.box(b + at, TOP, side, SQUARE, "tma")
    drawing.box(d + at, TOP + at, side, side, "compute")
    piece = "element" if tile == NAIVE else "tile"
    drawing.key(a, 244, "tma", f"loaded for this {piece}")
    drawing.key(d, 244, "compute", f"one {piece} of the result")
    if tile != NAIVE:
        drawing.box(a + 2 * at, TOP + at, side, side, "shared")
        drawing.box(b + at, TOP + 2 * at, side, side, "shared")
        drawing.key(b, 244, "shared", "in shared memory now")


def _draw_bars(drawing: Drawing, chosen: int) -> None:
    drawing.text(640, 22, "Loaded for all of D", "strong")
    for number, (tile, name) in enumerate(TILES.items()):
        y, width = TOP + 45 * number, 175 * _loads(tile) / _loads(NAIVE)
        look = "strong" if tile == chosen else "quiet"
        drawing.text(640, y + 17, name, look)
        drawing.box(702, y, width, 34, "tma" if tile == chosen else "grey")
        drawing.text(710 + width, y + 17, in_bytes(_loads(tile)), look)


def ending(tile: int) -> Ending:
    def example(each: int) -> Example:
        shape = dict.fromkeys("MNK", SIDE)
        if each == NAIVE:
            return Example(TILES[each], "simt-gemm-naive", {**shape, "tile": NAIVE_CTA})
        return Example(TILES[each], "simt-gemm-tiled", {**shape, "tile": each})

    return Ending(
        example(tile),
        example(16 if tile == NAIVE else NAIVE),
        "The threads load just what the picture counts. The kernel without tiles is less slow than "
        f"that suggests: its CTAs have {NAIVE_CTA} × {NAIVE_CTA} threads, which ask for the same "
        "rows, and L1 answers the repeats. These matrices fit in L2, so HBM is read only once. "
        "The GPU here is an H100, the model before the B200.",
        _evidence,
        {ASKED: picture(tile).figures[ASKED]},
    )


def _evidence(run: Run) -> Figures:
    assert run.traffic
    return {
        ASKED: in_bytes(asked_by_threads(run)),
        "Of that, fetched from L2": in_bytes(run.traffic.loaded),
        "Of that, fetched from HBM": in_bytes(run.traffic.from_hbm),
        **time_of(run),
    }


LESSON = Lesson(
    name="Tiling",
    title="Load once, use many times",
    text=(
        "GPU programmers call a matrix multiplication a *GEMM*. Ours is D = A·Bᵀ, so an element of "
        "D is a row of A times a row of B. The plainest kernel gives each element a thread, which "
        "loads both rows. Two *caches* keep copies of recent loads: a small *L1* in each SM, and "
        "a large *L2* for all of them.",
        "A kernel can do better than hope for a cache. Each SM has a small, fast *shared memory*, "
        "which all threads of a CTA can use. The CTA takes a square piece of D, called a *tile*. "
        "It loads the matching pieces of A and B into shared memory once, and all of its threads "
        "work from there.",
    ),
    exercise="Go from no tiles to the largest. What does each doubling of the side do to the "
    "loads? Why not make all of D one tile?",
    answer="Each doubling halves the loads, because every loaded value is used by twice as many "
    "threads. So fast kernels take large tiles. But a tile must fit in one SM, and there must be "
    "enough tiles to give every SM work.",
    simplified="the caches are left out, and so are the stores of D.",
    watch="With tiles, one pattern repeats: the threads load a piece of A and one of B, wait for "
    "each other, and then work from shared memory.",
    controls=(Control("tile", "Tiles of D", TILES, 16),),
    picture=picture,
    ending=ending,
)
