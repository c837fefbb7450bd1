"""How far from the truth a simulated time is likely to be, by the accuracy benchmark's results."""

import csv
from functools import cache
from typing import NamedTuple

import msgspec

from warpsight.sim.gpu import SHIPPED
from warpsight.sim.run import Run

ERRORS = SHIPPED / "errors.csv"  # written by benchmarks/accuracy
_EVIDENCE = {
    "B200": "published B200 times",
    "H100": "H100 measurements of kernels that the model had not seen",
    "H200": "H200 measurements of kernels that the model had not seen",
}


class ExpectedError(NamedTuple):
    gpu: str
    has_mmas: bool
    configurations: int
    median: float
    worst: float


@cache
def _table() -> dict[tuple[str, bool], ExpectedError]:
    _, *lines = csv.reader(ERRORS.read_text("utf-8").splitlines())
    rows = (msgspec.convert(line, ExpectedError, strict=False) for line in lines)
    return {(row.gpu, row.has_mmas): row for row in rows}


def error_to_expect(run: Run) -> str:
    """Empty unless the run has a simulated time."""
    if run.origin.kind != "simulated" or not run.time_us:
        return ""
    kind = f"kernels {'with' if run.flops else 'without'} tensor-core work"
    known = _table().get((run.origin.device, bool(run.flops)))
    if not known or run.origin.settings.keys() - {"l2_warm"}:
        return f"The error of this time is unknown: no {kind} were timed on a GPU like this one."
    return (
        f"Expect this time to be about {known.median:.0%} off. That is the median error for "
        f"{kind}, against {known.configurations} {_EVIDENCE[known.gpu]}. "
        f"The worst was {known.worst:.0%}."
    )
