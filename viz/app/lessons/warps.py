"""Threads, warps, CTAs and SMs, and what a branch costs a warp."""

from warpsight.sim.gpu import load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.divergence import CTA_SIZES, WARP, Split, lane_use, split_warps
from warpsight.sim.teaching.evidence import lanes_at_work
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

CONDITIONS = {"even": "thread % 2 == 0", "first-48": "thread < 48", "first-64": "thread < 64"}
WORKING = "Lanes doing work"


def picture(condition: str, threads: int) -> Picture:
    splits = split_warps(threads, condition)
    drawing = Drawing("The SMs of a GPU, and the lanes of one CTA's warps")
    _draw_gpu(drawing, load_gpu("b200").whole("sm_count"))
    _draw_warps(drawing, splits)
    figures = {
        "Warps": str(len(splits)),
        "Warps that run both sides": str(sum(split.passes > 1 for split in splits)),
        WORKING: f"{lane_use(splits):.0%}",
    }
    return Picture(drawing, figures)


def _draw_gpu(drawing: Drawing, sms: int) -> None:
    drawing.text(18, 20, f"NVIDIA's B200 GPU has {sms} SMs", "strong")
    for sm in range(sms):
        row, column = divmod(sm, 15)
        drawing.box(18 + 18 * column, 44 + 18 * row, 15, 15, "compute" if sm == 14 else "grey")
    drawing.outline(267, 41, 21, 21)
    drawing.line(288, 44, 322, 36)
    drawing.line(288, 59, 322, 236)
    drawing.line(322, 36, 322, 236)
    drawing.text(18, 252, "Each runs CTAs of its own.", "quiet")


def _draw_warps(drawing: Drawing, splits: list[Split]) -> None:
    drawing.text(334, 20, "One CTA, on one SM: each small box is a thread", "strong")
    drawing.text(944, 20, "sides run", "quiet", "end")
    for warp, split in enumerate(splits):
        y = 41 + 24 * warp
        drawing.text(334, y + 10, f"warp {warp}", "quiet")
        for lane in range(WARP):
            side = "sync" if split.skipped >> lane & 1 else "faint"
            drawing.box(384 + 16 * lane, y, 14, 20, "compute" if split.taken >> lane & 1 else side)
        drawing.box(904, y, 40, 20, "waiting" if split.passes > 1 else "faint")
        drawing.text(924, y + 10, str(split.passes), "strong", "middle")
    drawing.key(384, 252, "compute", "runs the if")
    drawing.key(494, 252, "sync", "runs the else")
    drawing.key(614, 252, "waiting", "each side waits for the other")


def ending(condition: str, threads: int) -> Ending:
    def example(each: str) -> Example:
        return Example(CONDITIONS[each], "lesson-branch", {"condition": each, "threads": threads})

    return Ending(
        example(condition),
        example("even" if condition == "first-64" else "first-64"),
        "Each side of this kernel's branch is 512 multiplications. A CTA ends when its slowest "
        "warp does, so one warp that runs both sides costs about as much as all of them doing so. "
        "The cycles also include reading the input and writing the result.",
        _evidence,
        {WORKING: picture(condition, threads).figures[WORKING]},
    )


def _evidence(run: Run) -> Figures:
    return {WORKING: f"{lanes_at_work(run):.0%}", "Cycles of the whole kernel": f"{run.cycles:,}"}


LESSON = Lesson(
    name="Warps",
    title="Threads run in warps",
    text=(
        "A GPU runs one function many thousands of times at once. That function is called a "
        "*kernel*, and each running copy of it is a *thread*. A thread knows its own number, and "
        "picks its share of the work by it. Time on a GPU is counted in *cycles*, the ticks of its "
        "clock.",
        "A GPU has many small processors, its *SMs* (streaming multiprocessors). Threads are sent "
        "to them in teams of up to 1,024, called *CTAs* or thread blocks. An SM runs 32 threads in "
        "step, as one *warp*, and a thread's place in its warp is its *lane*. If the lanes "
        "disagree at an if, the warp must run both sides in turn. This is *divergence*.",
    ),
    exercise="Change the condition, and watch which warps run both sides. Then find a condition "
    "under which no lane is idle. What does a CTA of 48 threads waste?",
    answer="With thread < 64, warps 0 and 1 run only the if, and the others only the else. A CTA "
    "of 48 threads still takes two whole warps. Half of the second one's lanes have no "
    "thread, so only 75% of the lanes do work.",
    simplified="both sides of the branch are taken to be equally long.",
    watch="Press play to follow one SM. The upper part shows one moment. The timeline below it "
    "shows the run from left to right, and red hatching means waiting. Later lessons explain the "
    "other parts.",
    controls=(
        Control("condition", "The kernel says: if …", CONDITIONS, "even"),
        Control("threads", "Threads in a CTA", numbers(CTA_SIZES), 256, True),
    ),
    picture=picture,
    ending=ending,
)
