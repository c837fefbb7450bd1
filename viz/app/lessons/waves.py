"""Wave quantisation, and static against CLC scheduling."""

import math

from warpsight.sim.analysis.timeline import Place
from warpsight.sim.gpu import load_gpu
from warpsight.sim.run import Run
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.teaching import waves
from warpsight.sim.teaching.evidence import tiles_by_sm
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    numbers,
    time_of,
)

SIZES = (1024, 2048, 2049, 3072, 4096, 6144)
ONE_WAVE = 2048  # the largest size that fits in one
SCHEDULES = {"static": "in fixed shares", "clc": "by CLC"}
LEFT, WIDE, TOP, TALL = 70, 872, 40, 196
MOST, USE = "Most tiles on one SM", "Share of the time that SMs work"


def picture(size: int, uneven: bool, schedule: str) -> Picture:
    sms, (rows, columns) = load_gpu("b200").whole("sm_count"), waves.tile_grid(size)
    times = waves.durations(rows * columns, uneven)
    plans = {name: deal(times, sms) for name, deal in waves.SCHEDULES.items()}
    longest = max(2, math.ceil(max(plan.end.max() for plan in plans.values())))
    figures = {
        "Tiles": f"{rows} × {columns} = {len(times)}",
        "Waves": str(math.ceil(len(times) / sms)),
        **_figures(plans[schedule], sms),
        "Time, in average tiles": f"{plans[schedule].end.max():.1f}",
    }
    return Picture(_draw(plans[schedule], sms, longest, 1, "average tiles"), figures)


def _figures(plan: Schedule, sms: int) -> Figures:
    most = max(map(plan.group.tolist().count, range(sms)))
    return {MOST: str(most), USE: f"{waves.sm_use(plan, sms):.0%}"}


def _draw(plan: Schedule, sms: int, longest: float, tick: int, unit: str) -> Drawing:
    drawing = Drawing("The tiles that each SM computes, one after the other")
    scale, pitch, foot = TALL / longest, WIDE / sms, TOP + TALL
    drawing.text(18, 20, f"Time runs upwards, in {unit}", "strong")
    for time in range(0, int(longest) + 1, tick):
        drawing.text(LEFT - 8, foot - time * scale, f"{time:,}", "quiet", "end")
    drawing.box(LEFT, TOP, WIDE, TALL, "faint")
    height = plan.end.max() * scale
    for sm in range(sms):
        busy = plan.end[plan.group == sm].max(initial=0) * scale
        drawing.box(LEFT + sm * pitch, foot - height, pitch, height - busy, "waiting")
    for sm, start, end in zip(plan.group, plan.start, plan.end, strict=True):
        tall = (end - start) * scale - 1.5
        drawing.box(LEFT + sm * pitch, foot - end * scale + 1.5, pitch - 1, tall, "compute")
    drawing.text(LEFT, 254, f"{sms} SMs, side by side", "quiet")
    drawing.key(790, 254, "compute", "a tile")
    drawing.key(870, 254, "waiting", "idle")
    return drawing


def ending(size: int, uneven: bool, schedule: str) -> Ending:
    def example(side: int, dealt: str) -> Example:
        label = f"{side:,}, {SCHEDULES[dealt]}"
        return Example(label, "lesson-waves", {"size": side, "uneven": uneven, "schedule": dealt})

    if uneven:
        contrast = example(size, "clc" if schedule == "static" else "static")
    else:
        contrast = example(ONE_WAVE + (size == ONE_WAVE), schedule)
    figures = picture(size, uneven, schedule).figures
    return Ending(
        example(size, schedule),
        contrast,
        "In this kernel a chain of multiplications stands for each tile's work. The picture below "
        "is drawn from its run. The run also takes time to start, and CLC takes a few hundred "
        "cycles to answer, so its shares can differ a little from those above.",
        _evidence,
        {name: figures[name] for name in (MOST, USE)},
        _draw_run,
        manner="every SM",
        place=Place(()),  # the whole grid
    )


def _evidence(run: Run) -> Figures:
    assert run.gpu
    return {**_figures(tiles_by_sm(run), run.gpu.whole("sm_count")), **time_of(run)}


def _draw_run(run: Run) -> Drawing:
    assert run.gpu and run.cycles
    tick = 10_000 * math.ceil(run.cycles / 60_000)
    return _draw(tiles_by_sm(run), run.gpu.whole("sm_count"), run.cycles, tick, "simulated cycles")


LESSON = Lesson(
    name="Waves",
    title="The last SM sets the time",
    text=(
        "All the CTAs of a kernel are its *grid*. A fast GEMM's CTA fills a whole SM, so a B200 "
        "works on 148 tiles at a time, which is one *wave*. The kernel ends when its last tile "
        "does, so a last wave that is nearly empty takes as long as a full one.",
        "A *persistent* kernel starts one CTA on each SM, and that CTA takes tile after tile. The "
        "tiles can be dealt out in fixed shares. Or a CTA that has finished can ask the GPU for "
        "the next one, by *cluster launch control*, or CLC. That helps when tiles take uneven "
        "time, but it cannot split a tile.",
    ),
    exercise="Compare 2,048 with 2,049: what does one more row and column cost? Then choose a "
    "large size with uneven tiles, and compare fixed shares with CLC.",
    answer="At 2,048 there are 128 tiles, which fit in one wave. At 2,049 there are 153, so five "
    "SMs do a second tile while the rest stand idle, and the time doubles. With uneven tiles, a "
    "fixed share can hold several slow ones. CLC gives the next tile to whoever is free, so the "
    "SMs end closer together.",
    simplified="one tile runs on each SM at a time, and a tile that sticks out of D costs as much "
    "as any.",
    watch="This player shows the whole grid. Watch the SMs fall idle while the last tiles finish.",
    controls=(
        Control(
            "size",
            f"Rows and columns of D, cut into tiles of {waves.TILE_M} × {waves.TILE_N}",
            numbers(SIZES),
            2049,
            True,
        ),
        Control("uneven", "Tiles take", {False: "equal time", True: "uneven time"}, False),
        Control("schedule", "Tiles are dealt", SCHEDULES, "static"),
    ),
    picture=picture,
    ending=ending,
)
