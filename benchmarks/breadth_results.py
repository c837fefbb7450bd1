"""The rows that `breadth.py` keeps for each kernel of tirx-kernels, and the page made from them."""

import csv
import statistics
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from warpsight.kernels.upstream.registry import labels, published_times, registry

DATA = Path(__file__).parent / "data"
PAGE = Path(__file__).parents[1] / "docs" / "upstream-results.md"
FITTED_ON = ("fp16_bf16_gemm", "flash_attention4")  # so their times say nothing here
# The kernels whose errors were known while the model was written. The others are a blind test.
SEEN = set((DATA / "registry_seen.txt").read_text("utf-8").split())
FAULT = "[a fault](checking.md#faults-in-upstream-kernels)"
ON_VALUES = "[on computed values](upstream-kernels.md#kernels-that-data-steers)"
NOT_RUN = "not run"
UPSTREAMS, OURS = "upstream's", "ours"


class Timed(NamedTuple):
    name: str
    config: str
    time_us: float | None = None
    remark: str = ""  # why it is refused, or what its time leaves out
    is_broken: bool = False
    code: str = ""  # a digest of the Warpsight that made the row
    has_mmas: bool = False

    @property
    def published(self) -> float | None:
        return None if self.name in FITTED_ON else published_times(self.name).get(self.config)

    @property
    def error(self) -> float | None:
        return self.time_us / self.published - 1 if self.time_us and self.published else None

    @property
    def line(self) -> str:
        if self.time_us is None:
            return _line(f"`{self.name}`", self.remark)
        known = (f"{self.published:,.1f}", f"{self.error:+.0%}") if self.published else ("", "")
        is_default = self.config == (*labels(self.name), "first")[0]
        remarks = ", ".join(
            filter(None, ["not the default config" * (not is_default), self.remark])
        )
        return _line(f"`{self.name}`", _label(self.config), f"{self.time_us:,.1f}", *known, remarks)


class Verified(NamedTuple):
    name: str
    config: str
    verdict: str
    remark: str = ""
    is_broken: bool = False
    code: str = ""
    reference: str = ""  # whose formula in torch decided

    @property
    def line(self) -> str:
        cells = _label(self.config), self.verdict, self.reference, self.remark
        return _line(f"`{self.name}`", *cells)


FILES = {Timed: DATA / "registry_times.csv", Verified: DATA / "registry_values.csv"}


def rows_of(kind: Any) -> dict[str, Any]:
    with FILES[kind].open(encoding="utf-8", newline="") as file:
        _, *lines = csv.reader(file)
    if kind is Timed:
        lines = [[name, config, time or "null", *rest] for name, config, time, *rest in lines]
    return {line[0]: msgspec.convert(line, kind, strict=False) for line in lines}


def keep(row: Timed | Verified) -> None:
    rows = rows_of(type(row)) | {row.name: row}
    with FILES[type(row)].open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([row._fields, *sorted(rows.values())])


def _line(*cells: str) -> str:
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"


def _label(config: str) -> str:
    return config and f"`{config if len(config) <= 36 else config[:35] + '…'}`"


def summary(rows: list[Timed]) -> str:
    simulated = sum(row.time_us is not None for row in rows)
    return f"Of {len(rows)} kernels, {simulated} simulate. {_accuracy(rows)}"


def _accuracy(rows: list[Timed]) -> str:
    if not (errors := sorted(abs(row.error) for row in rows if row.error is not None)):
        return "None has a published time."
    return (
        f"{len(errors)} have a published time. Against those, the median error is\n"
        f"**{statistics.median(errors):.1%}** and the worst {errors[-1]:.0%}, and "
        f"{sum(error <= 0.25 for error in errors)} are within 25%."
    )


def _times(rows: list[Timed]) -> str:
    head = "| Kernel | `config` | Simulated, µs | Published, µs | Error | Remarks |"
    table = "\n".join([head, "|---|---|--:|--:|--:|---|", *(row.line for row in rows)])
    return f"There are {len(rows)}. {_accuracy(rows)}\n\n{table}"


def _lines(rows: list[Any]) -> str:
    return "\n".join(row.line for row in rows)


def write_page() -> None:
    times, values = rows_of(Timed), rows_of(Verified)
    timed = [times.get(name, Timed(name, "", remark=NOT_RUN)) for name in registry()]
    verified = [values.get(name, Verified(name, "", NOT_RUN)) for name in registry()]
    simulated = [row for row in timed if row.time_us is not None]
    verified.sort(key=lambda row: row.reference == OURS)
    verified.sort(key=lambda row: (row.verdict != "wrong", row.verdict != "right", row.verdict))
    counts = Counter((row.verdict, row.reference) for row in verified)
    page = f"""\
# Results for the kernels of tirx-kernels

`benchmarks/breadth.py` writes this page. [The guide](upstream-kernels.md) says how to run these
kernels, how to read the tables, and how to make them again.

Of {len(timed)} kernels, **{len(simulated)} simulate**. The published times are those of the \
package's
`bench_suite/baseline.json`, for a B200. Nothing here was run on a B200 by us.

## Times: the blind test

These kernels first ran after the model was written, and no part of it was set by their times.
{_times([row for row in simulated if row.name not in SEEN])}

## Times: the kernels that shaped the model

The errors of these kernels showed which mechanisms the model lacked, and the cost of a launch is
fitted to some of the shortest. `fp16_bf16_gemm` and `flash_attention4` have no error, because the
model is [fitted on them](accuracy.md).
{_times([row for row in simulated if row.name in SEEN])}

## Kernels that have no time

| Kernel | Why |
|---|---|
{_lines([row for row in timed if row.time_us is None])}

## Is the result right?

Each kernel's own test was run at its smallest configuration, on values computed on the CPU.
The reference is a formula in torch. It is upstream's own if the test has one, and else ours.
[The guide](upstream-kernels.md#how-the-values-are-verified) says what that shows.

| Outcome | Reference | Kernels |
|---|---|--:|
{chr(10).join(_line(*outcome, str(count)) for outcome, count in counts.items())}

| Kernel | `config` | Outcome | Reference | Remarks |
|---|---|---|---|---|
{_lines(verified)}
"""
    PAGE.write_text(page, "utf-8")
