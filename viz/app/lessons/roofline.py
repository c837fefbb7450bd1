"""The roofline, with batch size and precision moving a GEMM along it."""

from typing import Any

import altair as alt
import streamlit as st

from warpsight.sim.analysis.stalls.roofline import roofline
from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import best_gemm
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import Ending, Lesson
from warpsight.viz.palette import PALETTE

SIDE = 4096  # of the weights
BATCHES = tuple(2**power for power in range(14))
LOWEST, HIGHEST = 1, 20_000  # FLOPs a byte
LIMITS = {"HBM": PALETTE["tma"].light, "tensor core": PALETTE["tensor"].light}


def show() -> Ending:
    left, right = st.columns([3, 1], gap="large")
    batch = left.select_slider(f"Batch: rows that share {SIDE} × {SIDE} weights", BATCHES, 32)
    dtype = right.segmented_control(
        "Precision", ("fp16", "fp8", "fp4"), default="fp16", required=True
    )
    points = [_point(load_gpu("b200"), rows, dtype) for rows in BATCHES]
    chosen = points[BATCHES.index(batch)]
    st.altair_chart(_chart(points, chosen), width="stretch")
    figures(
        {
            "FLOPs a byte": f"{chosen['x']:,.0f}",
            "At the ridge": f"{chosen['ridge']:,.0f}",
            "TFLOP/s, at most": f"{chosen['y']:,.0f}",
            "Bound by": chosen["limit"],
        }
    )
    look_for = "Its batch is 4096, in fp16. It stays below the roof, not least as its clock falls."
    return Ending("gemm", {}, look_for, _evidence)


def _point(gpu: GpuFile, batch: int, dtype: str) -> dict[str, Any]:
    found = best_gemm(gpu, batch, SIDE, SIDE, dtype)
    hbm, peak = found.roofs[-1], found.peak_tflops
    return {
        "batch": batch,
        "label": f"batch {batch:,}",
        "x": hbm.intensity,
        "y": min(hbm.limit_tflops, peak),
        "limit": "HBM" if found.lowest else "tensor core",
        "ridge": peak / hbm.bandwidth,
        "peak": peak,
    }


def _chart(points: list[dict[str, Any]], chosen: dict[str, Any]) -> alt.LayerChart:
    def axis(title: str, low: float, high: float) -> dict[str, Any]:
        ticks = [10**power for power in range(5) if low <= 10**power <= high]
        return {
            "scale": alt.Scale(type="log", domain=[low, high], nice=False),
            "axis": alt.Axis(
                title=title, values=ticks, grid=True, labelFontSize=13, titleFontSize=14
            ),
        }

    def layer(rows: list[dict[str, Any]]) -> alt.Chart:
        scale = alt.Scale(domain=list(LIMITS), range=list(LIMITS.values()))
        legend = alt.Legend(title="Bound by", orient="bottom-right", labelFontSize=14)
        return alt.Chart({"values": rows}).encode(
            alt.X("x:Q", **axis("FLOPs a byte of HBM traffic", LOWEST, HIGHEST)),
            alt.Y("y:Q", **axis("TFLOP/s on a B200", 5, 40_000)),
            alt.Color("limit:N", scale=scale, legend=legend),
        )

    ridge, peak = chosen["ridge"], chosen["peak"]
    corners = (LOWEST, peak * LOWEST / ridge), (ridge, peak), (ridge, peak), (HIGHEST, peak)
    limits = (limit for limit in LIMITS for _ in range(2))
    roof = [{"x": x, "y": y, "limit": limit} for (x, y), limit in zip(corners, limits, strict=True)]
    return alt.LayerChart(
        layer=[
            layer(roof).mark_line(strokeWidth=3),
            layer(points).mark_circle(size=55, opacity=1).encode(tooltip="batch:Q"),
            layer([chosen]).mark_circle(size=330, opacity=1),
            layer([chosen]).mark_text(dy=-22, fontSize=15, fontWeight=600).encode(text="label:N"),
        ],
        height=290,
    )


def _evidence(run: Run) -> dict[str, str]:
    found = roofline(run)
    assert found
    levels = {f"FLOPs a byte of {roof.memory}": f"{roof.intensity:,.0f}" for roof in found.roofs}
    return levels | {"Of the peak": f"{found.tflops / found.peak_tflops:.0%}"}


LESSON = Lesson(
    "Roofline",
    "FLOPs a byte decide the limit",
    "Left of the ridge, memory cannot feed the tensor core. A larger batch uses each weight more "
    "often, and moves a GEMM to the right. Halving the precision halves the bytes and doubles the "
    "peak: twice the speed on either side, and the ridge at the same batch.",
    "each element moves once, at the highest clock. Take dense peaks: an H100's published 1,979 "
    "TFLOP/s is sparse, and its dense 989 puts the ridge at 295.",
    show,
)
