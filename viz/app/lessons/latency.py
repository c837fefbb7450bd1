"""The memory hierarchy, and latency against throughput."""

from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.evidence import steady_loads
from warpsight.sim.teaching.hierarchy import (
    IN_FLIGHT,
    SOURCES,
    TILE_BYTES,
    LoadPipeline,
    levels,
    stream,
)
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
)

CYCLES_SHOWN = 5000
LEFT, WIDE = 490, 450  # of the loads
COLOURS = {"Registers": "compute", "Shared memory": "shared", "TMEM": "tmem"}
LATENCY, RATE = "Cycles for a tile, once under way", "Delivered to all SMs"


def picture(source: str, in_flight: int) -> Picture:
    gpu = load_gpu("b200")
    found = stream(gpu, source, in_flight)
    drawing = Drawing("The levels of memory, and one SM's loads over time")
    _draw_levels(drawing, gpu, source)
    _draw_loads(drawing, found, source)
    figures = {
        "Cycles for a tile alone": f"{found.latency:,}",
        LATENCY: f"{found.steady_latency:,.0f}",
        RATE: f"{found.rate:.1f} TB/s",
        f"Of {source}'s bandwidth": f"{found.rate / found.peak:.0%}",
    }
    return Picture(drawing, figures)


def _draw_levels(drawing: Drawing, gpu: GpuFile, source: str) -> None:
    drawing.text(18, 20, f"A {gpu.name}: larger is further", "strong")
    drawing.text(410, 20, "cycles for a few bytes", "quiet", "end")
    for number, level in enumerate(levels(gpu)):
        y, width = 40 + 43 * number, 235 + 20 * number
        whose = "for all SMs" if level.shared_by_all else "in each SM"
        size = f"{in_bytes(level.size)} {whose}" if level.size else "all inputs and outputs"
        colour = COLOURS.get(level.name, "tma" if level.name == source else "grey")
        drawing.box(18, y, width, 37, colour, f"{level.name}: {size}")
        drawing.text(410, y + 11, f"{level.latency:,}", "strong", "end")
        drawing.text(410, y + 27, level.status, "quiet small", "end")


def _draw_loads(drawing: Drawing, found: LoadPipeline, source: str) -> None:
    def x(cycle: int) -> float:
        return LEFT + WIDE * min(cycle / CYCLES_SHOWN, 1)

    drawing.text(445, 20, f"One SM's loads from {source}", "strong")
    drawing.key(735, 20, "tma", "on its way")
    drawing.key(835, 20, "waiting", "in a queue")
    for slot in range(max(IN_FLIGHT)):
        drawing.text(445, 50 + 24 * slot, f"slot {slot}", "quiet")
        drawing.box(LEFT, 49 + 24 * slot, WIDE, 2, "faint")
    for slot, issue, end in found.loads:
        if issue < CYCLES_SHOWN:
            served = x(end - found.latency)
            drawing.box(x(issue), 40 + 24 * slot, served - x(issue), 20, "waiting")
            drawing.box(served, 40 + 24 * slot, x(end) - served - 2, 20, "tma")
    for cycle in range(0, CYCLES_SHOWN, 1000):
        drawing.text(x(cycle), 248, f"{cycle:,}", "quiet", "middle")
    drawing.text(x(CYCLES_SHOWN), 248, "cycles", "quiet", "end")


def ending(source: str, in_flight: int) -> Ending:
    def example(count: int) -> Example:
        label = f"{count} in flight from {source}"
        return Example(label, "lesson-stream", {"source": source, "in_flight": count})

    figures = picture(source, in_flight).figures
    return Ending(
        example(in_flight),
        example(max(IN_FLIGHT) if in_flight == 1 else 1),
        "On every SM, one thread keeps these slots loading. The run pays for things that the "
        "picture leaves out. A tile takes about 70 cycles to pass through TMA into its SM, and "
        "the thread needs about 100 more to notice it and ask again. As in the picture, no "
        "results of an earlier kernel wait in L2 to be written back. They would slow the loads.",
        _evidence,
        {name: figures[name] for name in (LATENCY, RATE)},
        manner="every SM, clean L2",
    )


def _evidence(run: Run) -> Figures:
    latency, rate = steady_loads(run)
    return {LATENCY: f"{latency:,.0f}", RATE: f"{rate:.1f} TB/s"}


LESSON = Lesson(
    name="Latency",
    title="Latency is hidden, not removed",
    text=(
        "Two numbers describe a memory. Its *latency* is the time from asking until the data "
        "arrives. Its *bandwidth* is the most bytes that it can deliver in a second. HBM has a "
        "huge bandwidth, but it is far away. A whole tile takes longer than a few bytes do, "
        "because it has landed only when its slowest part has.",
        "No kernel can shorten the trip, but it can have many loads on their way at once. Each "
        "needs its own place in shared memory, called a *slot*. The bytes delivered in a second "
        "are the bytes in flight divided by the latency. Once that reaches the bandwidth, more "
        "loads only wait in a queue.",
    ),
    exercise="Start with one tile in flight, and add more. How many does an SM need before HBM "
    "works at full speed? What happens to a tile's time after that?",
    answer="The second tile nearly doubles what is delivered, and each further one adds less. With "
    "about five, HBM works at full speed. After that nothing more is delivered, and every tile "
    "spends longer in the queue.",
    simplified="the SMs only load, and a slot asks for its next tile in the cycle in which the "
    "last one lands. The figures are averages over all SMs.",
    watch="A slot asks for its next tile as soon as the last one lands, so the thread spends "
    "nearly all of its time waiting.",
    controls=(
        Control("source", "The tiles come from", {each: each for each in SOURCES}, "HBM"),
        Control(
            "in_flight",
            f"Tiles of {in_bytes(TILE_BYTES)} that each SM keeps in flight",
            numbers(IN_FLIGHT),
            2,
            True,
        ),
    ),
    picture=picture,
    ending=ending,
)
