"""Tile, register and TMEM layouts."""

import streamlit as st

from warpsight.sim.run import Run
from warpsight.sim.tables import Space
from warpsight.sim.teaching.layouts import LAYOUTS, SIDE, Layout, cut
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import Ending, Lesson, in_bytes

COLOURS = {"registers": "compute", "TMEM": "tmem"}
RUN_LENGTH = 32  # addresses that are lit together


def show() -> Ending:
    left, middle, right = st.columns([2, 1, 1], gap="medium")
    name = left.segmented_control("Layout", list(LAYOUTS), default="registers", required=True)
    row, column = middle.slider("Row", 0, SIDE - 1, 9), right.slider("Column", 0, SIDE - 1, 5)
    layout = LAYOUTS[name]
    picture = Drawing("Where each element of a tile is kept")
    _draw_tile(picture, layout, row, column, COLOURS.get(name, "shared"))
    _draw_working(picture, layout, row, column)
    picture.show()
    place = layout.place(row, column)
    figures({_title(layout.axes[axis]): str(value) for axis, value in place.items()})
    look_for = (
        "One tile passes through all three: swizzled operands in shared memory, sums in TMEM, and "
        "then registers, where each write-back thread takes one row."
    )
    return Ending("gemm-step7", {}, look_for, _evidence)


def _title(words: str) -> str:
    return words[0].upper() + words[1:]


def _draw_tile(picture: Drawing, layout: Layout, row: int, column: int, colour: str) -> None:
    names = list(layout.axes.values())

    def holder(r: int, c: int) -> int:
        first = next(iter(layout.place(r, c).values()))
        return first if len(names) > 1 else first // RUN_LENGTH

    picture.text(18, 15, f"Each element's {' : '.join(names)}", "strong")
    for r in range(SIDE):
        for c in range(SIDE):
            label = ":".join(map(str, layout.place(r, c).values()))
            look = colour if holder(r, c) == holder(row, column) else "faint"
            picture.box(18 + 37 * c, 28 + 14.7 * r, 36, 13.7, look, label)
    picture.outline(17 + 37 * column, 27 + 14.7 * row, 38, 15.7)
    together = f"the same {names[0]}" if len(names) > 1 else f"a run of {RUN_LENGTH} addresses"
    picture.key(640, 254, colour, together)


def _draw_working(picture: Drawing, layout: Layout, row: int, column: int) -> None:
    y = 15
    for name, index, digits in (("Row", row, layout.row), ("Column", column, layout.column)):
        extents = " × ".join(str(digit.extent) for digit in digits)
        picture.text(640, y, f"{name} {index}, as digits of {extents}", "strong")
        for value, digit in cut(index, digits):
            y += 25
            picture.box(640, y - 10, 26, 21, "grey", str(value))
            step = f"× {digit.stride} adds {value * digit.stride} to the {layout.axes[digit.axis]}"
            picture.text(674, y, step)
        y += 42


def _evidence(run: Run) -> dict[str, str]:
    columns = run.ranges["high"][run.ranges["space"] == Space.TMEM].max()
    return {"Shared memory": in_bytes(run.shared_bytes or 0), "TMEM columns held": str(columns)}


LESSON = Lesson(
    "Layouts",
    "A layout says where each element lives",
    "Cut an element's row and column into digits, multiply each by a stride, and add. In memory "
    "the result is an address. In registers it is a lane and one of its registers. In TMEM it is "
    "one of 128 lanes and one of 512 columns. One rule describes them all.",
    "a 16 × 16 corner, counted in elements. The registers are one warp's, after a 16x256b load.",
    show,
)
