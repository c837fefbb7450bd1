"""The kernel's source, with the cycles that each line waits, costs and causes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.stalls.diagnosis import Diagnosis
from warpsight.sim.analysis.wording import cycles_figure
from warpsight.sim.run import Run
from warpsight.viz.app import bars

CONTEXT = 2  # lines on each side of one that has a figure
SMALLEST_SHARE = 0.002  # of the run, for a line to be listed
Figures = dict[int, Counter[str]]  # by line, then by column


def source_listings(run: Run, diagnosis: Diagnosis) -> Iterator[str]:
    """A table for each file, the one with the costliest wait first."""
    columns = ["Waiting", "Cost", "Root cause"] if diagnosis.breakdown else ["Waiting"]
    least = SMALLEST_SHARE * (run.cycles or 0)
    for file, figures in _figures(run, diagnosis).items():
        lines = run.sources.get(file, "").split("\n")
        large = [line for line, cycles in figures.items() if max(cycles.values()) >= least]
        near = {line + step for line in large for step in range(-CONTEXT, CONTEXT + 1)}
        shown = sorted(line for line in near if 0 < line <= len(lines))
        if file in run.sources and shown:
            headings = [*(f">{name}" for name in columns), "", PurePath(file).name]
            rows = _rows(run, lines, shown, figures, columns)
            yield f'<div class="ws-listing">{bars.table("ws-source", headings, rows)}</div>'


def _figures(run: Run, diagnosis: Diagnosis) -> dict[str, Figures]:
    files: dict[str, Figures] = defaultdict(lambda: defaultdict(Counter))

    def at(site: int) -> Counter[str]:
        place = run.sites.get(site)
        return files[place.file][place.line] if place else Counter()

    for stall in diagnosis.stalls:
        cycles = at(stall.wait.site)
        cycles["Waiting"] = max(cycles["Waiting"], stall.wait.cycles)  # roles wait side by side
        cycles["Cost"] += stall.cost or 0
    if breakdown := diagnosis.breakdown:
        sites, step = np.unique(
            follow(run.spans["site"], breakdown.paths.span), return_inverse=True
        )
        for site, cost in zip(sites.tolist(), np.bincount(step, breakdown.cost), strict=True):
            at(site)["Root cause"] += round(cost)
    return files


def _rows(
    run: Run, lines: list[str], shown: list[int], figures: Figures, columns: list[str]
) -> Iterator[list[str]]:
    code = {line: lines[line - 1].expandtabs().rstrip() for line in shown}
    indent = min((len(text) - len(text.lstrip()) for text in code.values() if text), default=0)
    for line in shown:
        if line - 1 not in code and line != shown[0]:
            yield [bars.text("", "ws-skip", len(columns) + 2)]
        cells = [_cell(run, name, figures.get(line, Counter())[name]) for name in columns]
        yield [*cells, bars.text(str(line), "ws-line"), bars.text(code[line][indent:], "ws-code")]


def _cell(run: Run, column: str, cycles: int) -> str:
    """Only time that is lost is tinted: most waiting is harmless."""
    if not cycles:
        return bars.number("")
    heat = 0 if column == "Waiting" else min(cycles / (run.cycles or cycles), 1) ** 0.5
    return f'<td class="ws-number" style="--heat:{heat:.0%}">{cycles_figure(run, cycles)}</td>'
