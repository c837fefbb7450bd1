"""Wave quantisation, and static against CLC scheduling."""

import math

import numpy as np
import streamlit as st

from warpsight.sim.analysis.stalls.pipes import finishing_times
from warpsight.sim.run import Run
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.teaching import waves
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import Ending, Lesson

SMS = 108  # an A100's, on which one more row and column is a well-known cliff
SIZES = (1024, 1792, 1793, 2560, 3072, 4096)
LEFT, WIDE, TOP, TALL = 62, 880, 40, 196


def show() -> Ending:
    left, right = st.columns([2, 1], gap="large")
    label = f"Side of D, in tiles of {waves.TILE_M} × {waves.TILE_N}"
    size = left.select_slider(label, SIZES, 1793)
    kind = right.segmented_control(
        "Tiles take", ("equal time", "uneven time"), default="equal time", required=True
    )
    rows, columns = waves.tile_grid(size)
    times = waves.durations(rows * columns, kind == "uneven time")
    plans = {"Static": waves.static_schedule(times, SMS), "CLC": waves.clc_schedule(times, SMS)}
    _draw(plans).show()
    results = {"Tiles": f"{rows} × {columns} = {len(times)}"}
    results[f"Waves on {SMS} SMs"] = str(math.ceil(len(times) / SMS))
    for name, plan in plans.items():
        results[f"{name}: time, SM use"] = f"{plan.end.max():.2f}, {waves.sm_use(plan, SMS):.0%}"
    figures(results)
    look_for = "It takes its tiles by CLC, yet they do not fill the last wave."
    return Ending("gemm", {}, look_for, _evidence)


def _draw(plans: dict[str, Schedule]) -> Drawing:
    picture = Drawing("The tiles that each SM computes, under two schedules")
    longest = max(2, math.ceil(max(plan.end.max() for plan in plans.values())))
    unit, panel = TALL / longest, (WIDE - 30) / 2
    pitch, foot = panel / SMS, TOP + TALL
    titles = "Static: every SM has a fixed share", "CLC: a free SM takes the next tile"
    for time in range(longest + 1):
        picture.text(LEFT - 8, foot - time * unit, str(time), "quiet", "end")
    picture.text(12, 20, "time", "quiet")
    for number, (title, plan) in enumerate(zip(titles, plans.values(), strict=True)):
        left, height = LEFT + number * (panel + 30), plan.end.max() * unit
        picture.text(left, 20, title, "strong")
        picture.box(left, TOP, panel, TALL, "faint")
        for sm in range(SMS):
            busy = plan.end[plan.group == sm].max(initial=0) * unit
            picture.box(left + sm * pitch, foot - height, pitch, height - busy, "waiting")
        for sm, start, end in zip(plan.group, plan.start, plan.end, strict=True):
            tall = (end - start) * unit - 1.5
            picture.box(left + sm * pitch, foot - end * unit + 1.5, pitch - 0.7, tall, "tensor")
        picture.text(left, 254, f"{SMS} SMs, side by side", "quiet")
    picture.key(790, 254, "tensor", "a tile")
    picture.key(870, 254, "waiting", "idle")
    return picture


def _evidence(run: Run) -> dict[str, str]:
    assert run.gpu and run.cycles
    sms, counts = run.gpu.whole("sm_count"), np.bincount(run.blocks["sm"])
    return {
        "Tiles on the busiest SM": str(counts.max()),
        "SMs that get fewer": f"{sms - np.count_nonzero(counts == counts.max())} of {sms}",
        "SM use": f"{finishing_times(run).sum() / (sms * run.cycles):.0%}",
    }


LESSON = Lesson(
    "Waves",
    "The last SM sets the time",
    "Tiles run in waves, and a last wave that is nearly empty takes as long as a full one: compare "
    "1792 with 1793. Cluster launch control (CLC) cannot split a tile. It helps when tiles take "
    "uneven time, as in causal attention, and there are several waves of them.",
    "an A100's count of SMs, one tile on each at a time, and time counted in average tiles.",
    show,
)
