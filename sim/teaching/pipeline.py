"""A ring of stages between TMA and the tensor core, and the size of its stages."""

from typing import NamedTuple

from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.tensor_core import math_cycles

TILE_M, TILE_K, MMA_K = 128, 64, 16  # a step along K is four MMAs
FP16_BYTES = 2


class Step(NamedTuple):
    """The cycles at which one step along K passes through its stage."""

    stage: int
    asked: int
    landed: int
    started: int  # its MMAs
    freed: int


def step_cycles(gpu: GpuFile, width: int) -> int:
    """The tensor core's time for one step of a tile of TILE_M × `width`, at its peak rate."""
    return round(math_cycles(TILE_M, width, gpu["tensor_rate"]) * TILE_K / MMA_K)


def stage_bytes(width: int, ctas: int = 1) -> int:
    """Of one CTA: its rows of A, and its share of B."""
    return (TILE_M + width // ctas) * TILE_K * FP16_BYTES


def run_ring(stages: int, latency: int, work: int, count: int) -> list[Step]:
    """A load starts when its stage is free. MMAs start when it has landed and the last are done."""
    steps: list[Step] = []
    for k in range(count):
        asked = steps[k - stages].freed if k >= stages else 0
        started = max(asked + latency, steps[-1].freed if steps else 0)
        steps.append(Step(k % stages, asked, asked + latency, started, started + work))
    return steps


def steady_use(stages: int, latency: int, work: int) -> float:
    """The tensor core's share of the time. A stage gives it work once in each round trip."""
    return min(stages * work / (latency + work), 1)
