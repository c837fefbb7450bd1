"""Tile, register and TMEM layouts."""

from functools import cache

import numpy as np

from warpsight.jobs.build import build
from warpsight.jobs.lookup import look_up
from warpsight.sim.gpu import load_gpu
from warpsight.sim.run import Run
from warpsight.sim.tables import Table
from warpsight.sim.teaching.layout_values import storage_of
from warpsight.sim.teaching.layouts import LAYOUTS, SIDE, Layout, cut
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    numbers,
)

KERNEL = "lesson-layout"
NAMES = {"row-major": "row by row", "tiled": "in 8 × 8 pieces", "TMEM": "in TMEM"}
NAMES |= {"registers": "in registers"}
COLOURS = {"registers": "compute", "TMEM": "tmem"}
RUN_LENGTH = 32  # addresses that are lit together


def picture(layout: str, row: int, column: int) -> Picture:
    drawing, chosen = Drawing("Where each element of a tile is kept"), LAYOUTS[layout]
    _draw_tile(drawing, chosen, row, column, COLOURS.get(layout, "shared"))
    _draw_working(drawing, chosen, row, column)
    return Picture(drawing, _figures(chosen, list(chosen.place(row, column).values())))


def _figures(layout: Layout, place: list[int]) -> Figures:
    names = (name[0].upper() + name[1:] for name in layout.axes.values())
    return dict(zip(names, map(str, place), strict=True))


def _draw_tile(drawing: Drawing, layout: Layout, row: int, column: int, colour: str) -> None:
    names = list(layout.axes.values())

    def holder(r: int, c: int) -> int:
        first = next(iter(layout.place(r, c).values()))
        return first if len(names) > 1 else first // RUN_LENGTH

    drawing.text(18, 15, f"The tile, with each element's {' : '.join(names)}", "strong")
    for r in range(SIDE):
        for c in range(SIDE):
            label = ":".join(map(str, layout.place(r, c).values()))
            look = colour if holder(r, c) == holder(row, column) else "faint"
            drawing.box(18 + 37 * c, 28 + 14.7 * r, 36, 13.7, look, label)
    drawing.outline(17 + 37 * column, 27 + 14.7 * row, 38, 15.7)
    together = f"the same {names[0]}" if len(names) > 1 else f"a run of {RUN_LENGTH} addresses"
    drawing.key(640, 254, colour, together)


def _draw_working(drawing: Drawing, layout: Layout, row: int, column: int) -> None:
    y = 15
    for name, index, digits in (("Row", row, layout.row), ("Column", column, layout.column)):
        parts, worth = [], SIDE
        for value, digit in cut(index, digits):
            worth //= digit.extent
            parts.append(f"{value} × {worth}")
        sum_of_parts = f" = {' + '.join(parts)}" * (len(digits) > 1)
        drawing.text(640, y, f"{name} {index}{sum_of_parts}", "strong")
        for value, digit in cut(index, digits):
            y += 25
            drawing.box(640, y - 10, 26, 21, "grey", str(value))
            step = f"× {digit.stride} adds {value * digit.stride} to the {layout.axes[digit.axis]}"
            drawing.text(674, y, step)
        y += 42


@cache
def _storage(layout: str) -> Table:
    request, gpu = look_up(KERNEL, {"layout": layout}), load_gpu("b200")
    return storage_of(build(request.target, request.params, gpu.arch, decoded=True), gpu)


def ending(layout: str, row: int, column: int) -> Ending:
    chosen, element = LAYOUTS[layout], row * SIDE + column

    def evidence(_: Run) -> Figures:
        [(holder, index)] = np.argwhere(_storage(layout) == element).tolist()
        return _figures(
            chosen, [holder, index] if len(chosen.axes) > 1 else [holder * SIDE + index]
        )

    return Ending(
        Example(NAMES[layout], KERNEL, {"layout": layout}),
        None,
        "An MMA makes a tile in which every element holds its own row and column. The kernel puts "
        "the tile where you chose, and writes that storage out just as it lies. Warpsight computes "
        "the kernel's values, so the picture below shows where each element really went.",
        evidence,
        picture(layout, row, column).figures,
        lambda _: _draw_storage(layout, row, column),
    )


def _draw_storage(layout: str, row: int, column: int) -> Drawing:
    drawing, storage = (
        Drawing("The storage, with the element found in each place"),
        _storage(layout),
    )
    names = list(LAYOUTS[layout].axes.values())
    drawing.text(18, 14, "The storage, with the row,column of the element in each place", "strong")
    drawing.key(820, 14, COLOURS.get(layout, "shared"), f"row {row} of the tile")
    panels = len(storage) // SIDE
    pitch = (930 / panels - 100) / storage.shape[1]
    for (holder, index), element in np.ndenumerate(storage):
        left, y = 18 + 930 / panels * (holder // SIDE), 28 + 14.7 * (holder % SIDE)
        if index == 0:
            name = f"{names[0]} {holder if len(names) > 1 else holder * SIDE}"
            drawing.text(left + 84, y + 7, name, "quiet small", "end")
        at, x = divmod(int(element), SIDE), left + 90 + pitch * index
        colour = COLOURS.get(layout, "shared") if at[0] == row else "faint"
        drawing.box(x, y, pitch - 1, 13.7, colour, "{},{}".format(*at))
        if at == (row, column):
            drawing.outline(x - 1, y - 1, pitch + 1, 15.7)
    return drawing


LESSON = Lesson(
    name="Layouts",
    title="A layout says where each element lives",
    text=(
        "A tile has rows and columns, but the hardware does not. Shared memory has addresses. A "
        "warp has 32 lanes, each with its registers. TMEM has 128 rows, which are also called "
        "lanes, and 512 columns. A *layout* is the rule that says where each element goes. Whoever "
        "writes a tile and whoever reads it must use the same one.",
        "One kind of rule describes them all. Cut the row and the column into digits, as you cut "
        "59 into 5 tens and 9 ones. Each digit moves the element by a fixed step along one axis of "
        "the hardware, and the moves add up. NumPy's strides are the simplest case, with one digit "
        "for the row and one for the column.",
    ),
    exercise="Move the element, and follow the sum on the right. Compare that with row by row. "
    "Then choose registers: which elements does one lane hold, and could it sum a row alone?",
    answer="Row by row, a step down always adds 16. In pieces, it adds 8 until it crosses into the "
    "next piece. In registers, a lane holds four elements from each of two rows. Each row is "
    "spread over four lanes, which must exchange their parts to sum it.",
    simplified="a 16 × 16 corner, with addresses counted in elements. The registers are one "
    "warp's, after the kind of TMEM load that is named 16x256b.",
    watch="The green bar is the one tile being multiplied. The amber bar after it is the load from "
    "TMEM into registers.",
    controls=(
        Control("layout", "The tile is kept", NAMES, "tiled"),
        Control("row", "Row", numbers(range(SIDE)), 9, True),
        Control("column", "Column", numbers(range(SIDE)), 5, True),
    ),
    picture=picture,
    ending=ending,
)
