"""Bank conflicts, padding and swizzles."""

from collections import Counter

import streamlit as st

from warpsight.sim.run import Run
from warpsight.sim.teaching.banks import CHUNK_BYTES, LAYOUTS, SIDE, Reading, address, read
from warpsight.sim.teaching.banks import bank_group as group_of
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import SMALL_GEMM, Ending, Lesson

INDEX = 2  # of the row or column that is read


def show() -> Ending:
    left, right = st.columns([5, 2], gap="large")
    layout = left.segmented_control("Layout", LAYOUTS, default=LAYOUTS[0], required=True)
    way = right.segmented_control(
        "Eight lanes read", ("a column", "a row"), default="a column", required=True
    )
    reading = read(layout, way == "a column", INDEX)
    _draw(layout, reading).show()
    size = max(address(layout, SIDE - 1, chunk) for chunk in range(SIDE)) + CHUNK_BYTES
    figures(
        {
            "Passes": str(reading.passes),
            "Of shared memory's rate": f"{1 / reading.passes:.0%}",
            "The tile takes": f"{size:,} B",
        }
    )
    padded = layout != LAYOUTS[0]
    look_for = "Its lanes read a column of B's tile, " + (
        "whose rows are padded. Choose row-major above to take the padding away."
        if padded
        else "whose rows are not padded. Choose another layout above to pad them."
    )
    return Ending("simt-gemm-tiled", SMALL_GEMM | {"padded": padded}, look_for, _evidence)


def _draw(layout: str, reading: Reading) -> Drawing:
    def banks(group: int) -> str:
        return f"{4 * group}–{4 * group + 3}"

    picture = Drawing("The banks that hold each part of a tile, and the passes that a read takes")
    picture.text(18, 20, "The tile: the banks that hold each 16 bytes", "strong")
    picture.text(492, 20, "The read: a bank serves one lane in a pass", "strong")
    for row in range(SIDE):
        y = 38 + 25 * row
        picture.text(18, y + 11, f"row {row}", "quiet")
        picture.text(492, y + 11, f"pass {row + 1}", "quiet")
        for chunk in range(SIDE):
            colour = "shared" if (row, chunk) in reading.chunks else "faint"
            picture.box(62 + 50 * chunk, y, 48, 23, colour, banks(group_of(layout, row, chunk)))
    turns: Counter[int] = Counter()
    for lane, place in enumerate(reading.chunks):
        group = group_of(layout, *place)
        colour = "waiting" if turns[group] else "shared"
        picture.box(544 + 50 * group, 38 + 25 * turns[group], 48, 23, colour, f"lane {lane}")
        turns[group] += 1
    picture.text(492, 252, "banks", "quiet")
    for group in range(SIDE):
        picture.box(544 + 50 * group, 241, 48, 22, "faint", banks(group))
    return picture


def _evidence(run: Run) -> dict[str, str]:
    assert run.accesses
    return {
        "Passes, on the SMs followed": f"{run.accesses.wavefronts:,}",
        "Without conflicts": f"{run.accesses.wavefronts_needed:,}",
    }


LESSON = Lesson(
    "Banks",
    "Lanes that share a bank take turns",
    "Shared memory is 32 banks of 4 bytes. With rows of 128 bytes, a whole column lies in the same "
    "banks. Padding shifts each row, at the price of space. A swizzle XORs the row into the "
    "column's address for free, and TMA and the tensor core both understand it.",
    "one quarter of a warp, reading 16 bytes a lane from 8 rows of 64 fp16 values.",
    show,
)
