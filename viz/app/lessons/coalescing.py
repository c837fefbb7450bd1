"""Coalescing, bursts and alignment."""

from warpsight.sim.hardware.load_store import LINE_BYTES, SECTOR_BYTES
from warpsight.sim.run import Run
from warpsight.sim.teaching.coalescing import (
    BURST_BYTES,
    FLOAT_BYTES,
    OFFSETS,
    STRIDES,
    Fetch,
    fetch,
)
from warpsight.sim.teaching.evidence import sectors_a_load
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

LEFT, WIDE = 130, 812
UNITS = {"sectors": SECTOR_BYTES, "bursts": BURST_BYTES, "lines": LINE_BYTES}
SECTORS = "Sectors for one load by a warp"


def picture(stride: int, offset: int) -> Picture:
    found = fetch(stride, offset)
    figures = {
        SECTORS: str(len(found.sectors)),
        "At best": str(found.sectors_needed),
        "Bursts": str(len(found.touched(BURST_BYTES))),
        "Lines": str(len(found.touched(LINE_BYTES))),
        "Fetched bytes that are used": f"{found.used:.0%}",
    }
    return Picture(_draw(found, f"Lane i reads x[{offset} + {stride} × i]"), figures)


def _draw(found: Fetch, title: str) -> Drawing:
    drawing = Drawing("The addresses of a warp's lanes, and the memory that they fetch")
    span = max(found.touched(LINE_BYTES)[-1] + LINE_BYTES, 3 * LINE_BYTES)
    scale, pitch = WIDE / span, WIDE / len(found.addresses)
    drawing.text(18, 20, title, "strong")
    drawing.key(745, 20, "compute", "asked for")
    drawing.key(855, 20, "tma", "fetched")
    drawing.text(18, 52, "lanes", "quiet")
    drawing.text(18, 141, "floats, 4 B", "quiet")
    drawing.box(LEFT, 130, WIDE - 2, 22, "faint")
    for lane, address in enumerate(found.addresses):
        x, width = LEFT + address * scale, FLOAT_BYTES * scale
        drawing.box(LEFT + lane * pitch, 40, pitch - 2, 24, "compute", str(lane))
        drawing.line(LEFT + (lane + 0.5) * pitch - 1, 64, x + width / 2, 130)
        drawing.box(x, 130, max(width - 1, 2), 22, "compute")
    for row, (name, size) in enumerate(UNITS.items()):
        y, touched = 164 + 32 * row, found.touched(size)
        drawing.text(18, y + 12, f"{name}, {size} B", "quiet")
        for address in range(0, span, size):
            colour = "tma" if address in touched else "faint"
            drawing.box(LEFT + address * scale, y, size * scale - 2, 24, colour)
    return drawing


def ending(stride: int, offset: int) -> Ending:
    def example(step: int, start: int) -> Example:
        label = f"stride {step}, offset {start}"
        return Example(label, "lesson-stride", {"stride": step, "offset": start})

    return Ending(
        example(stride, offset),
        example(8 if (stride, offset) == (1, 0) else 1, 0),
        "Every warp makes the load in the picture 32 times, each time on a new stretch of the "
        "array. The threads get as many floats whatever the stride, but the bytes that leave HBM "
        "follow the sectors. An offset costs HBM little here, because the next load needs the "
        "extra sector too, and the chip has kept it.",
        _evidence,
        {SECTORS: picture(stride, offset).figures[SECTORS]},
    )


def _evidence(run: Run) -> Figures:
    assert run.traffic
    read = in_bytes(run.traffic.from_hbm)
    return {SECTORS: f"{sectors_a_load(run):.3g}", "Read from HBM": read, **time_of(run)}


LESSON = Lesson(
    name="Coalescing",
    title="Neighbouring lanes should read neighbouring bytes",
    text=(
        "A kernel's inputs and outputs lie in the GPU's main memory, *HBM* (high-bandwidth "
        "memory), which code calls global memory. It cannot hand out single numbers. The least "
        "that it gives is a *sector* of 32 bytes. Two sectors travel together as a *burst*, and "
        "four make a *line*.",
        "When a warp loads, each of its 32 lanes names an address, and the warp pays for every "
        "sector that any lane touches. If the lanes read neighbouring floats, four sectors serve "
        "them all. Such a load is called *coalesced*. If they read down a column of a matrix, each "
        "lane needs a sector of its own.",
    ),
    exercise="The stride is the distance from one lane's float to the next. Raise it from 1 to 8, "
    "and watch the share of bytes that are used. Then go back to 1 and start one float late.",
    answer="Each doubling of the stride doubles the sectors, from 4 to 32. At a stride of 8, each "
    "lane has a sector of its own and uses an eighth of it. Starting one float late makes the same "
    "128 bytes lie across 5 sectors.",
    simplified="nothing is kept from earlier loads, and a burst is taken to be 64 bytes.",
    watch="The row for global memory shows the loads and stores that are under way. The wider the "
    "stride, the longer they last.",
    controls=(
        Control("stride", "Stride, in floats", numbers(STRIDES), 2, True),
        Control("offset", "Offset from the start of a line, in floats", numbers(OFFSETS), 0, True),
    ),
    picture=picture,
    ending=ending,
)
