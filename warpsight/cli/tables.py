"""The outcomes of many simulations, as text tables and as CSV."""

import csv
import io
import textwrap
from collections.abc import Sequence

from warpsight.jobs.sweep import SweepOutcome
from warpsight.jobs.what_if import Advice
from warpsight.sim.analysis.reports.text import WIDTH, printable
from warpsight.sim.analysis.wording import rounded, tflops_figure, three_digits
from warpsight.sim.run import Run

_FIGURES = ("µs", "cycles", "TFLOP/s", "tensor", "bottleneck")
_FORMULA_STARTS = ("=", "+", "-", "@")


def what_if_text(run: Run, advice: Advice) -> str:
    answers = advice.answers
    labels = [[a.name, a.of, f"{a.speedup:.2f}×" if a.speedup else ""] for a in answers]
    table = table_text(["change", "of", "speed-up"], labels, [a.outcome for a in answers], left=2)
    notes = "\n".join(textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in advice.notes)
    step = textwrap.fill(f"Best next step: {advice.step}", WIDTH, subsequent_indent="  ")
    sections = f"What if something changed?  [{run.origin}]\n{table}", notes, step, advice.diff
    return printable("\n\n".join(filter(None, sections)))


def table_text(
    names: Sequence[str],
    labels: Sequence[Sequence[str]],
    outcomes: Sequence[SweepOutcome],
    left: int = 0,
) -> str:
    """A row for each outcome, after its labels. The first `left` columns are words."""
    rows = [[*names, *_FIGURES]]
    rows += [[*label, *_cells(outcome)] for label, outcome in zip(labels, outcomes, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row, error in zip(rows, [None, *(outcome.error for outcome in outcomes)], strict=True):
        cells = [
            cell.ljust(width) if i < left or i == len(row) - 1 else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        line = "  ".join(cells).rstrip()
        if error:
            start = f"{line}  failed: "
            line = textwrap.fill(error, WIDTH, initial_indent=start, subsequent_indent="    ")
        lines.append(line)
    return printable("\n".join(lines))


def _cells(outcome: SweepOutcome) -> list[str]:
    figures = (
        (outcome.time_us and three_digits(outcome.time_us), "{}"),
        (outcome.cycles and rounded(outcome.cycles), "{}"),
        (outcome.tflops and tflops_figure(outcome.tflops), "{}"),
        (outcome.tensor_utilization, "{:.1%}"),
        (outcome.bottleneck, "{}"),
    )
    return ["" if value is None else form.format(value) for value, form in figures]


def csv_text(rows: Sequence[Sequence[object]]) -> str:
    """A spreadsheet would run a text cell that starts like a formula, so a quote goes before it."""

    def inert(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows([map(inert, row) for row in rows])
    return text.getvalue()
