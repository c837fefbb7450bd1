"""The memory hierarchy, and latency against throughput."""

import streamlit as st

from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.run import Run
from warpsight.sim.tables import Action
from warpsight.sim.teaching.hierarchy import TILE_BYTES, LoadPipeline, levels, stream
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import Ending, Lesson, in_bytes

MAX_IN_FLIGHT = 8
CYCLES_SHOWN = 5000
LEFT, WIDE = 490, 450  # of the loads
COLOURS = {"Registers": "compute", "Shared memory": "shared", "TMEM": "tmem"}


def show() -> Ending:
    left, right = st.columns([1, 3], gap="large")
    source = left.segmented_control("Load from", ("L2", "HBM"), default="HBM", required=True)
    label = f"Tiles of {in_bytes(TILE_BYTES)} that each SM keeps in flight"
    in_flight = right.slider(label, 1, MAX_IN_FLIGHT, 2)
    gpu = load_gpu("b200")
    found = stream(gpu, source, in_flight)
    picture = Drawing("The levels of memory, and one SM's loads over time")
    _draw_levels(picture, gpu, source)
    _draw_loads(picture, found, source)
    picture.show()
    last = found.loads[-1]
    figures(
        {
            "A tile alone": f"{found.latency:,} cycles",
            "A tile now": f"{last.end - last.issue:,} cycles",
            "Throughput, all SMs": f"{found.rate:.1f} TB/s",
            f"Of {source}'s bandwidth": f"{found.rate / found.peak:.0%}",
        }
    )
    look_for = "Its ring has two stages. See how long the MMA warp waits for each of them to fill."
    return Ending("gemm-step7", {}, look_for, _evidence)


def _draw_levels(picture: Drawing, gpu: GpuFile, source: str) -> None:
    picture.text(18, 20, f"A {gpu.name}: larger is further", "strong")
    picture.text(410, 20, "latency, cycles", "quiet", "end")
    for number, level in enumerate(levels(gpu)):
        y, width = 40 + 43 * number, 215 + 20 * number
        whose = "for all SMs" if level.shared_by_all else "an SM"
        size = f"{in_bytes(level.size)} {whose}" if level.size else "all the tensors"
        colour = COLOURS.get(level.name, "tma" if level.name == source else "grey")
        picture.box(18, y, width, 37, colour, f"{level.name}: {size}")
        picture.text(410, y + 11, f"{level.latency:,}", "strong", "end")
        picture.text(410, y + 27, level.status, "quiet small", "end")


def _draw_loads(picture: Drawing, found: LoadPipeline, source: str) -> None:
    def x(cycle: int) -> float:
        return LEFT + WIDE * min(cycle / CYCLES_SHOWN, 1)

    picture.text(445, 20, f"One SM's loads from {source}", "strong")
    picture.key(735, 20, "tma", "on its way")
    picture.key(835, 20, "waiting", "in a queue")
    for slot in range(MAX_IN_FLIGHT):
        picture.text(445, 50 + 24 * slot, f"slot {slot}", "quiet")
        picture.box(LEFT, 49 + 24 * slot, WIDE, 2, "faint")
    for slot, issue, end in found.loads:
        if issue < CYCLES_SHOWN:
            served = x(end - found.latency)
            picture.box(x(issue), 40 + 24 * slot, served - x(issue), 20, "waiting")
            picture.box(served, 40 + 24 * slot, x(end) - served - 2, 20, "tma")
    for cycle in range(0, CYCLES_SHOWN, 1000):
        picture.text(x(cycle), 248, f"{cycle:,}", "quiet", "middle")
    picture.text(x(CYCLES_SHOWN), 248, "cycles", "quiet", "end")


def _evidence(run: Run) -> dict[str, str]:
    loads = run.ops[run.ops["action"] == Action.TMA_LOAD]
    latencies = loads["end"] - loads["issue"]
    assert run.cycles
    in_flight = (latencies * loads["bytes"]).sum() / run.cycles / len(set(loads["sm"].tolist()))
    return {
        "A load, on average": f"{latencies.mean():,.0f} cycles",
        "In flight on an SM, on average": in_bytes(in_flight),
    }


LESSON = Lesson(
    "Latency",
    "Latency is hidden, not removed",
    "L2 and HBM are hundreds of cycles away, and no kernel can shorten the trip. It can have many "
    "loads under way at once: throughput is the bytes in flight divided by the latency. Once the "
    "bandwidth is reached, more loads only queue.",
    "the SMs only load. A tile lands with its slowest line, so it can take longer than one line.",
    show,
)
