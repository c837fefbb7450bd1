"""Threads, warps, CTAs, clusters and SMs, and what a branch costs a warp."""

import math

import streamlit as st

from warpsight.sim.gpu import load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.divergence import CONDITIONS, WARP, Split, lane_use, split_warps
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import Ending, Lesson


def show() -> Ending:
    left, right = st.columns(2, gap="large")
    condition = left.segmented_control(
        "Branch on", list(CONDITIONS), default="thread is even", required=True
    )
    threads = right.slider("Threads in the CTA", 32, 256, 256, 8)
    splits = split_warps(threads, condition)
    picture = Drawing("The SMs of a GPU, and the lanes of one CTA's warps")
    _draw_gpu(picture, load_gpu("b200").whole("sm_count"))
    _draw_warps(picture, splits)
    picture.show()
    figures(
        {
            "Warps": str(len(splits)),
            "That diverge": str(sum(split.passes > 1 for split in splits)),
            "Lanes doing work": f"{lane_use(splits):.0%}",
        }
    )
    look_for = "It branches by whole warps, so each takes one role and none runs another's code."
    return Ending("gemm", {}, look_for, _evidence)


def _draw_gpu(picture: Drawing, sms: int) -> None:
    picture.text(18, 20, f"A B200 has {sms} SMs", "strong")
    for sm in range(sms):
        row, column = divmod(sm, 15)
        colour = "compute" if sm in (13, 14) else "grey"
        picture.box(18 + 18 * column, 44 + 18 * row, 15, 15, colour)
    picture.outline(249, 41, 39, 21)
    picture.line(288, 44, 322, 36)
    picture.line(288, 59, 322, 236)
    picture.line(322, 36, 322, 236)
    picture.key(18, 252, "compute", "a cluster: CTAs on neighbouring SMs")


def _draw_warps(picture: Drawing, splits: list[Split]) -> None:
    picture.text(334, 20, "One CTA, on one SM: a square is a thread", "strong")
    picture.text(944, 20, "passes", "quiet", "end")
    for warp, split in enumerate(splits):
        y = 41 + 24 * warp
        picture.text(334, y + 10, f"warp {warp}", "quiet")
        for lane in range(WARP):
            side = "sync" if split.skipped >> lane & 1 else "faint"
            picture.box(384 + 16 * lane, y, 14, 20, "compute" if split.taken >> lane & 1 else side)
        picture.box(904, y, 40, 20, "waiting" if split.passes > 1 else "faint")
        picture.text(924, y + 10, str(split.passes), "strong", "middle")
    picture.key(384, 252, "compute", "runs the if")
    picture.key(494, 252, "sync", "runs the else")
    picture.key(614, 252, "waiting", "each side waits for the other")


def _evidence(run: Run) -> dict[str, str]:
    assert run.grid and run.cluster and run.threads
    return {
        "CTAs in the grid": f"{math.prod(run.grid):,}",
        "In a cluster": str(math.prod(run.cluster)),
        "Warps in a CTA": str(run.threads // WARP),
        "Roles": ", ".join(run.roles),
    }


LESSON = Lesson(
    "Warps",
    "Threads run in warps",
    "A kernel is a grid of CTAs. Each CTA stays on one SM, and the CTAs of a cluster run together "
    "and can reach each other's shared memory. An SM issues an instruction to 32 threads at once: "
    "a warp. If they disagree at a branch, the warp runs both sides in turn.",
    "both sides of the branch are taken to be equally long.",
    show,
)
