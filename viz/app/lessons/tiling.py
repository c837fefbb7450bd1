"""Naive against tiled GEMM, and the traffic that tiling saves."""

import streamlit as st

from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import gemm_loads
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import SMALL_GEMM, SMALL_SIDE, Ending, Lesson, in_bytes

TILES = (1, 8, 16, 32)
SQUARE, TOP = 170, 44  # of each matrix


def _loads(tile: int) -> float:
    return gemm_loads(SMALL_SIDE, SMALL_SIDE, SMALL_SIDE, tile, "fp32")


def _name(tile: int) -> str:
    return "naive" if tile == 1 else f"{tile} × {tile}"


def show() -> Ending:
    tile = st.segmented_control("Tile of D", TILES, default=16, format_func=_name, required=True)
    picture = Drawing("The strips of A and B that one tile of D needs, and the bytes loaded")
    _draw_matrices(picture, tile)
    _draw_bars(picture, tile)
    picture.show()
    figures(
        {
            "Each element is loaded": f"{SMALL_SIDE // tile} times",
            "Loads from global memory": in_bytes(_loads(tile)),
            "FLOPs a byte": f"{2 * SMALL_SIDE**3 / _loads(tile):g}",
        }
    )
    look_for = "It is the kernel in the picture. Its loads can be fewer, where L1 catches repeats."
    if tile == 1:
        return Ending("simt-gemm-naive", SMALL_GEMM, look_for, _evidence)
    return Ending("simt-gemm-tiled", SMALL_GEMM | {"tile": tile}, look_for, _evidence)


def _draw_matrices(picture: Drawing, tile: int) -> None:
    a, b, d = (18 + (SQUARE + 32) * i for i in range(3))
    side, at = max(SQUARE * tile / SMALL_SIDE, 2), SQUARE * 3 / 8
    for x, name in ((a, "A"), (b, "Bᵀ"), (d, "D")):
        picture.text(x, 22, f"{name}, {SMALL_SIDE} × {SMALL_SIDE}", "strong")
        picture.box(x, TOP, SQUARE, SQUARE, "faint")
    for x, sign in ((b, "×"), (d, "=")):
        picture.text(x - 16, TOP + SQUARE / 2, sign, "strong", "middle")
    picture.box(a, TOP + at, SQUARE, side, "tma")
    picture.box(b + at, TOP, side, SQUARE, "tma")
    picture.box(d + at, TOP + at, side, side, "compute")
    picture.key(a, 244, "tma", "loaded for this tile")
    picture.key(d, 244, "compute", "one tile of the result")
    if tile > 1:
        picture.box(a + 2 * at, TOP + at, side, side, "shared")
        picture.box(b + at, TOP + 2 * at, side, side, "shared")
        picture.key(b, 244, "shared", "in shared memory now")


def _draw_bars(picture: Drawing, chosen: int) -> None:
    picture.text(640, 22, "Loaded for all of D", "strong")
    for number, tile in enumerate(TILES):
        y, width = TOP + 45 * number, 175 * _loads(tile) / _loads(1)
        look = "strong" if tile == chosen else "quiet"
        picture.text(640, y + 17, _name(tile), look)
        picture.box(702, y, width, 34, "tma" if tile == chosen else "grey")
        picture.text(710 + width, y + 17, in_bytes(_loads(tile)), look)


def _evidence(run: Run) -> dict[str, str]:
    assert run.traffic
    return {
        "Loaded from L2": in_bytes(run.traffic.loaded),
        "Of that, from HBM": in_bytes(run.traffic.from_hbm),
    }


LESSON = Lesson(
    "Tiling",
    "Load once, use many times",
    "A naive GEMM loads a row and a column for every element of D. A CTA that computes a T × T "
    "tile stages pieces of both in shared memory and uses each value T times, so it loads T times "
    "less. That is why the fastest kernels take the largest tiles that fit.",
    "fp32, with no cache, and the stores of D are not counted.",
    show,
)
