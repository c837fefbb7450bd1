"""Copying a tile by threads, and by TMA."""

from warpsight.sim.run import Run
from warpsight.sim.teaching import evidence
from warpsight.sim.teaching.copies import COLUMNS, ROW_BYTES, ROWS, TILES, WARP_BYTES, copy_of
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    in_bytes,
    numbers,
    time_of,
)

MOVERS = {"threads": "the threads", "tma": "TMA"}
THREADS, INSTRUCTIONS = "Threads that take part", "Instructions for a tile, in and out"
TOP, TALL, MIDDLE = 44, 176, 132


def picture(mover: str, rows: int) -> Picture:
    drawing = Drawing("A tile's way from HBM to shared memory")
    height = TALL * rows / max(ROWS) / 2
    drawing.text(18, 22, "A matrix in HBM", "strong")
    drawing.box(18, TOP, 200, TALL, "faint")
    drawing.box(118, MIDDLE - height / 2, 50, height, "tma")
    drawing.key(18, 244, "tma", f"the tile: {rows} × {COLUMNS} values")
    drawing.text(792, 22, "Shared memory", "strong")
    drawing.box(792, TOP, 150, TALL, "faint")
    drawing.box(842, MIDDLE - height / 2, 50, height, "shared")
    drawing.key(792, 244, "shared", f"{in_bytes(rows * ROW_BYTES)}, swizzled")
    (_draw_tma if mover == "tma" else _draw_threads)(drawing, rows)
    copy = copy_of(mover, rows)
    figures = {
        THREADS: str(copy.threads),
        INSTRUCTIONS: str(copy.instructions),
        "Bytes that pass through registers": in_bytes(copy.through_registers),
    }
    return Picture(drawing, figures)


def _draw_threads(drawing: Drawing, rows: int) -> None:
    drawing.text(330, 22, "Four warps load each piece into registers, and store it", "strong")
    each = rows * ROW_BYTES // WARP_BYTES // 4
    for warp in range(4):
        y = TOP + 45 * warp
        drawing.box(330, y, 350, 41, "faint")
        drawing.text(338, y + 20, f"warp {warp}", "quiet")
        for piece in range(each):
            drawing.box(392 + 18 * piece, y + 6, 14, 13, "compute")
            drawing.box(392 + 18 * piece, y + 22, 14, 13, "shared")
        drawing.arrow(172, MIDDLE, 326, y + 20, "compute")
        drawing.arrow(684, y + 20, 838, MIDDLE + 10 * (warp - 1.5), "shared")
    drawing.key(330, 244, "compute", f"a load of {WARP_BYTES} B")
    drawing.key(470, 244, "shared", f"a store of {WARP_BYTES} B")


def _draw_tma(drawing: Drawing, rows: int) -> None:
    drawing.text(330, 22, "One thread asks, and TMA carries the whole tile", "strong")
    drawing.box(330, TOP, 350, 30, "compute", "Thread 0: copy the tile at this row and column")
    drawing.arrow(505, TOP + 32, 505, MIDDLE - 24, "compute")
    drawing.box(430, MIDDLE - 22, 150, 44, "tma", "TMA")
    drawing.arrow(172, MIDDLE, 426, MIDDLE, "tma")
    drawing.arrow(584, MIDDLE, 838, MIDDLE, "tma")
    drawing.arrow(505, 176, 505, MIDDLE + 24, "sync")
    drawing.box(330, 178, 350, 42, "faint")
    drawing.text(505, 190, "Tensor map: where the matrix is, and its shape.", "", "middle")
    drawing.text(505, 208, f"Tiles are {rows} × {COLUMNS}, and are swizzled.", "", "middle")
    drawing.text(505, 244, "The other 127 threads are free for other work.", "quiet", "middle")


def ending(mover: str, rows: int) -> Ending:
    def example(each: str) -> Example:
        return Example(f"by {MOVERS[each]}", "lesson-copy", {"mover": each, "rows": rows})

    figures = picture(mover, rows).figures
    return Ending(
        example(mover),
        example("threads" if mover == "tma" else "tma"),
        f"Each CTA copies {TILES} tiles into shared memory and out again, one at a time. TMA does "
        "not make this kernel faster, and can make it slower: a tile has just as far to go, the "
        "first copy must fetch the tensor map, and the kernel waits for each copy. What TMA saves "
        "is the warps' own time, which later lessons put to use.",
        _evidence,
        {name: figures[name] for name in (THREADS, INSTRUCTIONS)},
    )


def _evidence(run: Run) -> Figures:
    tiles = TILES * len(run.ctas)
    return {
        THREADS: str(evidence.copying_threads(run)),
        INSTRUCTIONS: f"{evidence.copy_instructions(run) / tiles:g}",
        "Cycles that the warps spend on them": f"{evidence.copying_cycles(run) / tiles:,.0f}",
        **time_of(run),
    }


LESSON = Lesson(
    name="TMA",
    title="One instruction copies a whole tile",
    text=(
        "So far the threads have filled shared memory themselves. Each works out an address, loads "
        "a few bytes into its *registers*, which are its own private variables, and stores them "
        "again. That takes many instructions, and the threads can compute nothing meanwhile.",
        "Each SM has a unit that does nothing but copy tiles, called *TMA* (tensor memory "
        "accelerator). Before the kernel starts, you describe the matrix and the size of its tiles "
        "in a *tensor map*. One thread then names a tile by its row and column, and goes on at "
        "once. TMA works out the addresses, and swizzles the tile on the way.",
    ),
    exercise="Switch between the threads and TMA, and make the tile larger. Whose instructions "
    "grow with it? The thread that asked does not wait, so what could go wrong when it reads the "
    "tile?",
    answer="The threads need twice the instructions for twice the rows. TMA needs one for the way "
    "in and one for the way out, whatever the size. A thread that reads the tile too soon gets "
    "whatever lay there before, so it must be told when the tile has landed. That is the next "
    "lesson.",
    simplified="only the way in is drawn. The way out is the same, backwards. A value takes 2 "
    "bytes.",
    watch="With TMA, the long blue bars are the copies, and the warps do almost nothing. Switch to "
    "the threads, and all four warps load and store.",
    controls=(
        Control("mover", "The tile is copied by", MOVERS, "tma"),
        Control("rows", "Rows in the tile", numbers(ROWS), 128, True),
    ),
    picture=picture,
    ending=ending,
)
