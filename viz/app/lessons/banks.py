"""Bank conflicts, padding and swizzles."""

from collections import Counter

from warpsight.sim.run import Run
from warpsight.sim.teaching.banks import SIDE, SWIZZLES, WAYS, Reading, read, tile_bytes
from warpsight.sim.teaching.banks import bank_group as group_of
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import Control, Ending, Example, Figures, Lesson, Picture

INDEX = 2  # of the row or column that is read
LAYOUTS = {"row-major": "row by row", "padded": "padded"}
LAYOUTS |= {name: f"{width} B swizzle" for name, width in SWIZZLES.items()}
PASSES = "Passes for one read"


def picture(layout: str, way: str) -> Picture:
    reading = read(layout, way == "column", INDEX)
    figures = {
        PASSES: str(reading.passes),
        "Of shared memory's full speed": f"{1 / reading.passes:.0%}",
        "The tile takes": f"{tile_bytes(layout):,} B",
    }
    return Picture(_draw(layout, reading), figures)


def _draw(layout: str, reading: Reading) -> Drawing:
    def banks(group: int) -> str:
        return f"{4 * group}–{4 * group + 3}"

    drawing = Drawing("The banks that hold each part of a tile, and the passes that a read takes")
    drawing.text(18, 20, "The tile: the banks that hold each 16 bytes", "strong")
    drawing.text(492, 20, "The read: a bank serves one lane in a pass", "strong")
    for row in range(SIDE):
        y = 38 + 25 * row
        drawing.text(18, y + 11, f"row {row}", "quiet")
        drawing.text(492, y + 11, f"pass {row + 1}", "quiet")
        for chunk in range(SIDE):
            colour = "shared" if (row, chunk) in reading.chunks else "faint"
            drawing.box(62 + 50 * chunk, y, 48, 23, colour, banks(group_of(layout, row, chunk)))
    turns: Counter[int] = Counter()
    for lane, place in enumerate(reading.chunks):
        group = group_of(layout, *place)
        colour = "waiting" if turns[group] else "shared"
        drawing.box(544 + 50 * group, 38 + 25 * turns[group], 48, 23, colour, f"lane {lane}")
        turns[group] += 1
    drawing.key(62, 252, "shared", "what the eight lanes read")
    drawing.key(270, 252, "waiting", "has to wait its turn")
    drawing.text(492, 252, "banks", "quiet")
    for group in range(SIDE):
        drawing.box(544 + 50 * group, 241, 48, 22, "faint", banks(group))
    return drawing


def ending(layout: str, way: str) -> Ending:
    def example(each: str, along: str) -> Example:
        return Example(
            f"{LAYOUTS[each]}, a {along}", "lesson-banks", {"layout": each, "way": along}
        )

    passes = picture(layout, way).figures[PASSES]
    return Ending(
        example(layout, way),
        example("row-major", "column") if passes == "1" else example("swizzle-128", way),
        "The kernel stores this tile as you chose, and every eight lanes read it 64 times. The "
        "cycles grow less than the passes do, because the kernel also has to start, load the "
        "tile, work out addresses and add up what it reads. A swizzle's addresses take a few "
        "more instructions.",
        _evidence,
        {PASSES: passes},
    )


def _evidence(run: Run) -> Figures:
    assert run.accesses
    passes = run.accesses.wavefronts / run.accesses.wavefronts_needed
    return {PASSES: f"{passes:.2g}", "Cycles of the whole kernel": f"{run.cycles:,}"}


LESSON = Lesson(
    name="Banks",
    title="Lanes that share a bank take turns",
    text=(
        "Shared memory is split into 32 *banks*. The first 4 bytes lie in bank 0, the next 4 in "
        "bank 1, and after 128 bytes the pattern repeats. In one pass, each bank can serve one "
        "address. If a tile's rows are 128 bytes long, a whole column lies in the same banks, and "
        "its readers must queue. This is a *bank conflict*.",
        "There are two cures. *Padding* leaves a gap after each row, which shifts the next row to "
        "other banks but wastes space. A *swizzle* wastes nothing: it shuffles the pieces within "
        "each row, in a different way for each row. Fast kernels keep nearly every tile swizzled.",
    ),
    exercise="Read a column of the plain tile, and count the passes. Then look for a way to store "
    "the tile that needs one pass for a column and one for a row, and takes no more space.",
    answer="The column takes 8 passes. Padding brings that down to 1, but the tile grows from "
    "1,024 to 1,136 bytes. The 128 B swizzle needs 1 pass either way, in the same 1,024 bytes. The "
    "narrower swizzles are meant for tiles with shorter rows.",
    simplified="eight lanes of a warp read 16 bytes each. The other lanes are served after them.",
    watch="When there is a conflict, the warps spend most of the timeline waiting for their turn "
    "at shared memory.",
    controls=(
        Control("layout", "The tile is stored", LAYOUTS, "row-major"),
        Control("way", "Eight lanes read", {way: f"a {way}" for way in WAYS}, "column"),
    ),
    picture=picture,
    ending=ending,
)
