"""What every lesson is made of."""

from collections.abc import Callable
from typing import NamedTuple

from warpsight.sim.launch import Param
from warpsight.sim.run import Run

SMALL_SIDE = 256  # of the CUDA-core GEMMs, whose every load is simulated
SMALL_GEMM: dict[str, Param] = dict.fromkeys("MNK", SMALL_SIDE)


class Ending(NamedTuple):
    """The real kernel that a lesson ends in."""

    kernel: str
    params: dict[str, Param]
    look_for: str
    evidence: Callable[[Run], dict[str, str]]  # the run's figures that bear on the lesson


class Lesson(NamedTuple):
    name: str
    title: str
    idea: str
    simplified: str  # what the picture leaves out
    show: Callable[[], Ending]  # draws the controls, the picture and its figures


def in_bytes(size: float) -> str:
    power = min(max(round(size).bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"
