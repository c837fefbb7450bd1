"""An ErrorMap as js/error-map.js draws it: a kind, a shade and a few words for each cell."""

import math
from typing import Any

from warpsight.sim.analysis.wording import counted
from warpsight.sim.run import ErrorMap, Run
from warpsight.sim.tables import NONE

Cell = tuple[int, int]  # its row and column among the cells
KINDS = {
    "right": "Within tolerance",
    "wrong": "Wrong",
    "nan": "NaN or infinite",
    "unwritten": "Never written",
    "unchecked": "Written, with no reference to compare",
}
SHADED = ("right", "wrong")
DECADES = 2  # the least that a scale spans, so that nearly equal errors look alike


def error_map_data(run: Run, errors: ErrorMap) -> dict[str, Any]:
    cells = cells_of(errors)
    kinds = [_kind(run, errors, cell) for cell in cells]
    sizes = [errors.error[row][column] or 0 for row, column in cells]
    scales = {
        kind: _scale([size for size, its in zip(sizes, kinds, strict=True) if its == kind])
        for kind in SHADED
    }
    return {
        "name": errors.tensor,
        "shape": errors.shape,
        "columns": len(errors.error[0]),
        "cells": [
            (kind, _shade(size, scales.get(kind)), describe(run, errors, cell))
            for cell, kind, size in zip(cells, kinds, sizes, strict=True)
        ],
        "legend": [
            (kind, meaning, [f"{end:.1e}" for end in scales.get(kind) or ()])
            for kind, meaning in KINDS.items()
            if kind in kinds
        ],
    }


def cells_of(errors: ErrorMap) -> list[Cell]:
    """Row by row, which is how the browser numbers them."""
    return [(row, column) for row, each in enumerate(errors.error) for column in range(len(each))]


def describe(run: Run, errors: ErrorMap, cell: Cell) -> list[str]:
    """Where the cell is, what is wrong with it, and who stored it."""
    row, column = cell
    rows, columns = (
        range(number * step, min((number + 1) * step, size))
        for number, step, size in zip(cell, errors.cell, errors.shape, strict=True)
    )
    kind, error = _kind(run, errors, cell), errors.error[row][column]
    state = f"Largest error {error:.1e}" if kind in SHADED else KINDS[kind]
    if wrong := errors.wrong[row][column]:
        state += f" · {wrong:,} of {counted(len(rows) * len(columns), 'element')} wrong"
    block, site = errors.block[row][column], errors.site[row][column]
    writer = "No CTA stored it" if block == NONE else f"CTA {block} at {run.where(site)}"
    return [f"{_span('Row', rows)}, {_span('column', columns)}", state, writer]


def _kind(run: Run, errors: ErrorMap, cell: Cell) -> str:
    row, column = cell
    if errors.block[row][column] == NONE:
        return "unwritten"
    if errors.error[row][column] is None:
        return "nan"
    if errors.wrong[row][column]:
        return "wrong"
    return "unchecked" if run.verification and run.verification.status == "unchecked" else "right"


def _scale(sizes: list[float]) -> tuple[float, float] | None:
    """The errors of the palest and the deepest shade. None if there is no error to show."""
    positive = [size for size in sizes if size > 1e-300]
    return (min(*positive, max(positive) / 10**DECADES), max(positive)) if positive else None


def _shade(size: float, scale: tuple[float, float] | None) -> float:
    if scale is None or size <= scale[0]:
        return 0
    low, high = map(math.log, scale)
    return round((math.log(size) - low) / (high - low), 2)


def _span(word: str, numbers: range) -> str:
    first, last = numbers[0], numbers[-1]
    return f"{word} {first:,}" if first == last else f"{word}s {first:,}–{last:,}"
