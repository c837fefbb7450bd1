"""Coalescing, bursts and alignment."""

import streamlit as st

from warpsight.sim.hardware.load_store import LINE_BYTES, SECTOR_BYTES
from warpsight.sim.run import Run
from warpsight.sim.teaching.coalescing import BURST_BYTES, FLOAT_BYTES, Fetch, fetch
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import SMALL_GEMM, Ending, Lesson

LEFT, WIDE = 130, 812
UNITS = {"sectors": SECTOR_BYTES, "bursts": BURST_BYTES, "lines": LINE_BYTES}


def show() -> Ending:
    left, right = st.columns(2, gap="large")
    stride = left.select_slider("Stride, in floats", (0, 1, 2, 3, 4, 8, 16), 2)
    offset = right.slider("Offset from the start of a line, in floats", 0, 31, 0)
    found = fetch(stride, offset)
    _draw(found, f"Lane i reads x[{offset} + {stride} × i]").show()
    counts = {name.capitalize(): str(len(found.touched(size))) for name, size in UNITS.items()}
    figures(
        counts
        | {"Sectors, at best": str(found.sectors_needed), "Fetched bytes used": f"{found.used:.0%}"}
    )
    look_for = "Each lane reads its own row of B, so that load takes a sector for every lane."
    return Ending("simt-gemm-naive", SMALL_GEMM, look_for, _evidence)


def _draw(found: Fetch, title: str) -> Drawing:
    picture = Drawing("The addresses of a warp's lanes, and the memory that they fetch")
    span = max(found.touched(LINE_BYTES)[-1] + LINE_BYTES, 3 * LINE_BYTES)
    scale, pitch = WIDE / span, WIDE / len(found.addresses)
    picture.text(18, 20, title, "strong")
    picture.key(745, 20, "compute", "asked for")
    picture.key(855, 20, "tma", "fetched")
    picture.text(18, 52, "lanes", "quiet")
    picture.text(18, 141, "floats, 4 B", "quiet")
    picture.box(LEFT, 130, WIDE - 2, 22, "faint")
    for lane, address in enumerate(found.addresses):
        x, width = LEFT + address * scale, FLOAT_BYTES * scale
        picture.box(LEFT + lane * pitch, 40, pitch - 2, 24, "compute", str(lane))
        picture.line(LEFT + (lane + 0.5) * pitch - 1, 64, x + width / 2, 130)
        picture.box(x, 130, max(width - 1, 2), 22, "compute")
    for row, (name, size) in enumerate(UNITS.items()):
        y, touched = 164 + 32 * row, found.touched(size)
        picture.text(18, y + 12, f"{name}, {size} B", "quiet")
        for address in range(0, span, size):
            colour = "tma" if address in touched else "faint"
            picture.box(LEFT + address * scale, y, size * scale - 2, 24, colour)
    return picture


def _evidence(run: Run) -> dict[str, str]:
    assert run.accesses
    return {
        "Sectors, on the SMs followed": f"{run.accesses.sectors:,}",
        "Had they been adjacent": f"{run.accesses.sectors_needed:,}",
    }


LESSON = Lesson(
    "Coalescing",
    "A warp pays for whole sectors",
    "Global memory is fetched in aligned sectors of 32 bytes, four to a cache line, and HBM sends "
    "them in bursts. Lanes that read neighbouring addresses share them. A stride wastes most of "
    "each sector, and a misaligned start adds one more.",
    "nothing is cached, a burst is taken to be 64 B, and only the touched sectors of a line move.",
    show,
)
