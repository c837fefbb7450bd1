"""A ring of stages, which lets loads and MMAs overlap."""

from warpsight.sim.gpu import load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.evidence import stage_fills
from warpsight.sim.teaching.hierarchy import stream
from warpsight.sim.teaching.pipeline import Step, run_ring, stage_bytes, steady_use, step_cycles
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

STAGES, WIDTH = range(1, 7), 128  # six is all that fits
CYCLES_SHOWN, LEFT, WIDE, CORE = 6000, 110, 832, 204
USE, FILL = "Tensor use", "Cycles to fill a stage"


def picture(stages: int) -> Picture:
    gpu = load_gpu("b200")
    latency, work = stream(gpu, "HBM", 1).latency, step_cycles(gpu, WIDTH)
    figures = {
        USE: f"{steady_use(stages, latency, work):.0%}",
        FILL: f"{latency:,}",
        "Cycles of MMAs in a stage": str(work),
        "Shared memory for the ring": in_bytes(stages * stage_bytes(WIDTH)),
    }
    return Picture(_draw(run_ring(stages, latency, work, CYCLES_SHOWN // work), stages), figures)


def _draw(steps: list[Step], stages: int) -> Drawing:
    drawing = Drawing("What each stage holds over time, and when the tensor core works")

    def bar(y: int, start: int, end: int, colour: str, label: str = "") -> None:
        x, right = (LEFT + WIDE * min(cycle / CYCLES_SHOWN, 1) for cycle in (start, end))
        if right > x:
            fits = right - x > 8 * len(label)
            drawing.box(x, y, right - x - 1, 24, colour, label if fits else "")

    drawing.text(18, 18, "Steps 0, 1, 2, … along K pass through the ring", "strong")
    drawing.key(440, 18, "tma", "loading")
    drawing.key(530, 18, "shared", "full, waiting its turn")
    drawing.key(690, 18, "tensor", "being multiplied")
    drawing.key(830, 18, "waiting", "nothing to do")
    for stage in range(max(STAGES)):
        drawing.text(
            18, 46 + 27 * stage, f"stage {stage}" if stage < stages else "not used", "quiet"
        )
        drawing.box(LEFT, 45 + 27 * stage, WIDE, 2, "faint")
    drawing.text(18, CORE + 12, "tensor core", "strong")
    idle_since = 0
    for k, step in enumerate(steps):
        y = 34 + 27 * step.stage
        bar(y, step.asked, step.landed, "tma", f"load {k}")
        bar(y, step.landed, step.started, "shared")
        for row in (y, CORE):
            bar(row, step.started, step.freed, "tensor", str(k))
        bar(CORE, idle_since, step.started, "waiting")
        idle_since = step.freed
    for cycle in range(0, CYCLES_SHOWN, 1000):
        drawing.text(LEFT + WIDE * cycle / CYCLES_SHOWN, 248, f"{cycle:,}", "quiet", "middle")
    drawing.text(LEFT + WIDE, 248, "cycles", "quiet", "end")
    return drawing


def ending(stages: int) -> Ending:
    def example(count: int) -> Example:
        return Example(f"{count} stage{'s' * (count > 1)}", "gemm-step7", {"stages": count})

    figures = picture(stages).figures
    return Ending(
        example(stages),
        example(4 if stages == 1 else 1),
        "This GEMM of 4,096 × 4,096 matrices has the ring in the picture. With few stages, a tile "
        "takes less than the picture's time on average, because L2 has many of them. But a stage "
        "holds two tiles, and is full only when the slower has landed. With many stages, the loads "
        "queue and take longer. The tensor cores also wait while signals travel, and while the "
        "kernel starts and ends, so their use stays below the picture's.",
        _evidence,
        {name: figures[name] for name in (USE, FILL)},
    )


def _evidence(run: Run) -> Figures:
    loads = stage_fills(run)
    return {
        USE: f"{run.tensor_utilization:.0%}",
        FILL: f"{(loads['end'].max(axis=1) - loads['issue'].min(axis=1)).mean():,.0f}",
        "Cycles for one of its tiles": f"{(loads['end'] - loads['issue']).mean():,.0f}",
        **time_of(run),
    }


LESSON = Lesson(
    name="Pipeline",
    title="Load the next tiles while these are multiplied",
    text=(
        "A GEMM works along K in steps. The slots for one step, a tile of A and a tile of B, make "
        "a *stage*. Filling a stage takes about four times as long as multiplying it. So a kernel "
        "keeps several stages and uses them in turn, round and round. This is a *pipeline*, or "
        "ring.",
        "Warps get separate jobs, called *roles*. The *producer* asks TMA to fill each free stage, "
        "and the *consumer* starts MMAs on each full one. Every stage has the two mbarriers that "
        "you flipped by hand. The share of the time in which the tensor cores work is the *tensor "
        "use*.",
    ),
    exercise="Start with one stage, and add more until the red gaps close. Why does each stage add "
    "the same amount? And why can a kernel not simply take twenty? An SM has 228 KiB of shared "
    "memory.",
    answer="In each trip round the ring, a stage is filled once and gives the tensor core the same "
    "amount of work. So two stages give it twice the work, and three give it three times, until "
    "it never waits. A stage takes 32 KiB, so twenty would need 640. This kernel has room for six, "
    "beside its results.",
    simplified="every tile comes from HBM with no queue, and signals take no time.",
    watch="Watch a stage fill, be multiplied and come free. Add stages, and the tensor core's "
    "green bars move closer together.",
    controls=(Control("stages", "Stages in the ring", numbers(STAGES), 2),),
    picture=picture,
    ending=ending,
)
