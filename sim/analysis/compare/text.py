"""A Comparison in words and in tables of text, for the terminal and the app alike."""

import textwrap
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

from warpsight.sim.analysis.compare.result import (
    BreakdownRow,
    Changed,
    Comparison,
    Drift,
    Figure,
    Fraction,
    RoleRow,
    SiteRow,
)
from warpsight.sim.analysis.reports.text import WIDTH, printable
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.wording import rounded, three_digits
from warpsight.sim.launch import Param
from warpsight.sim.params import spell_value
from warpsight.sim.run import Run

UNKNOWN = "–"
SITE_ROWS, DIFF_LINES, MIN_NAME = 10, 30, 20  # in the terminal
SMALLEST_SHARE = 0.005
_TITLES = {reason.label: reason.title for reason in Reason}


class TextTable(NamedTuple):
    """Each row is a name, and then the first run's figure, the second's, and how they differ."""

    heading: list[str]
    rows: list[list[str]]


def side_names(comparison: Comparison) -> tuple[str, str]:
    first, second = comparison.first.origin.kind, comparison.second.origin.kind
    return (first, second) if first != second else (f"{first} A", f"{second} B")


def totals_table(comparison: Comparison) -> TextTable:
    names = side_names(comparison)
    totals = [
        ("Time, µs", comparison.time_us, three_digits, ",.2f"),
        ("Cycles", comparison.cycles, rounded, ",.0f"),
        ("Cycles an iteration", comparison.iteration_cycles, rounded, ",.0f"),
    ]
    is_model = [name.split()[0] == "simulated" for name in names] == [False, True]
    known = [row for row in totals if (row[1].first, row[1].second) != (None, None)]
    return TextTable(
        ["In total", *names, "error" if is_model else "change"],
        [
            [name, *_sides(comparison, figure, simulated, measured), _cell(figure.error, "+z.1%")]
            for name, figure, simulated, measured in known
        ],
    )


def changes_table(comparison: Comparison) -> TextTable:
    first, second, changes = comparison.first, comparison.second, comparison.changes
    rows = [*changes.params, *changes.gpu]
    if not comparison.tests_the_model:
        rows.insert(0, Changed("GPU", first.origin.device, second.origin.device))
    cells = [[row.name, *map(_value, (row.first, row.second))] for row in rows]
    return TextTable(["What changed", "A", "B", ""], [[*c, ""] for c in cells if c[1] != c[2]])


def breakdown_table(comparison: Comparison) -> TextTable:
    return TextTable(
        ["Where the cycles go", *side_names(comparison), "change"],
        [[_TITLES[row.name], *_cycles(comparison, row.cycles)] for row in large_parts(comparison)],
    )


def large_parts(comparison: Comparison) -> list[BreakdownRow]:
    least = SMALLEST_SHARE * min(comparison.cycles.first or 0, comparison.cycles.second or 0)
    return [row for row in comparison.breakdown if _larger(row.cycles) >= least]


def waiting_tables(comparison: Comparison, max_sites: int) -> list[TextTable]:
    """Of the roles, the waits and the ranges. Any may have no rows.

    A before and an after are given in cycles, because a wait that shrinks with the whole run can
    still grow as a share of it.
    """
    names = side_names(comparison)
    in_shares = comparison.tests_the_model
    in_run = any(row.run_cycles.first is not None for row in comparison.roles)

    def cycles(row: RoleRow | SiteRow) -> Figure:
        return row.run_cycles if in_run else row.cycles

    def cells(row: RoleRow | SiteRow, share: Fraction) -> list[str]:
        return _fraction(share) if in_shares else _cycles(comparison, cycles(row))

    def sites(rows: list[SiteRow]) -> list[list[str]]:
        large = [row for row in rows if _larger(row.share) >= SMALLEST_SHARE]
        if not in_shares:
            large.sort(key=lambda row: -abs(_difference(cycles(row)) or 0))
        return [[f"{r.role}: {_named(r)}", *cells(r, r.share)] for r in large[:max_sites]]

    whole = "Cycles that a warp waits" + ("" if in_run else " in one CTA")
    last = "points" if in_shares else "change"
    unit = "" if in_shares else ", in cycles"
    return [
        TextTable(
            ["Time spent waiting" if in_shares else whole, *names, last],
            [[row.role, *cells(row, row.waiting)] for row in comparison.roles],
        ),
        TextTable([f"Waits that differ most{unit}", *names, last], sites(comparison.waits)),
        TextTable([f"Ranges that differ most{unit}", *names, last], sites(comparison.ranges)),
    ]


def outcome_sentence(comparison: Comparison) -> str:
    """What a before and an after come to. It is empty for a test of the model."""
    times = comparison.time_us if comparison.time_us.error is not None else comparison.cycles
    if comparison.tests_the_model or not (times.first and times.second):
        return ""
    ratio = times.second / times.first
    if comparison.changes.other_problem:
        return f"B takes {ratio:.2f}× as long as A, but for another problem: their tensors differ."
    if round(ratio, 2) == 1:
        sentences = ["B is as fast as A."]
    elif ratio < 1:
        sentences = [f"B is {1 / ratio:.2f}× as fast as A.", _largest(comparison, "gain", -1)]
    else:
        sentences = [f"B takes {ratio:.2f}× as long as A.", _largest(comparison, "loss", 1)]
    before, after = comparison.first.bottleneck, comparison.second.bottleneck
    if comparison.breakdown and before != after:
        sentences.append(f"The bottleneck changes from {before} to {after}.")
    return " ".join(filter(None, sentences))


def _largest(comparison: Comparison, what: str, sign: int) -> str:
    parts = ((sign * (_difference(row.cycles) or 0), row.name) for row in comparison.breakdown)
    cycles, name = max(parts, default=(0, ""))
    if cycles <= 0:
        return ""
    return f"The largest {what} is in {_TITLES[name]}: {rounded(cycles)} cycles."


def drift_sentence(comparison: Comparison) -> str:
    if not comparison.matched:
        return ""
    opening = f"{comparison.matched:,} operations are matched."
    if (drift := comparison.drift) is None:
        return f"{opening} The timelines stay in step throughout."
    first, second = drift.cycles.first or 0, drift.cycles.second or 0
    return (
        f"{opening} They first drift apart {first:,} cycles into CTA {drift.block}, in "
        f"{drift.role} warp {drift.warp}: {_named(drift)}, occurrence {drift.occurrence}, ends "
        f"{abs(second - first):,} cycles {'later' if second > first else 'earlier'} in "
        f"{'the simulation' if side_names(comparison)[1] == 'simulated' else 'the second run'}."
    )


def as_text(comparison: Comparison) -> str:
    titles = []
    sides = comparison.first, comparison.second
    for mark, side in zip("AB", sides, strict=True):
        title = Run(kernel=side.kernel, params=side.params, origin=side.origin).title
        titles += _wrap(f"{mark}: {title}  [{side.origin}]", "   ")
    sections = [titles]
    diff = comparison.changes.diff.expandtabs(4).splitlines()
    if len(diff) > DIFF_LINES:
        diff[DIFF_LINES:] = [f"… and {len(diff) - DIFF_LINES:,} more lines. --json has them all."]
    sections += [_table(changes_table(comparison)), [_cut(line, WIDTH) for line in diff]]
    sections += [_wrap(outcome_sentence(comparison)), _table(totals_table(comparison))]
    sections += map(_table, [breakdown_table(comparison), *waiting_tables(comparison, SITE_ROWS)])
    sections += [_wrap(drift_sentence(comparison)), _wrap(" ".join(comparison.notes))]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _table(table: TextTable) -> list[str]:
    return [_line(table.heading), *(_line(row, "  ") for row in table.rows)] if table.rows else []


def _line(cells: list[str], indent: str = "") -> str:
    name, first, second, difference = cells
    figures = f"{first:>13} {second:>12}{difference:>12}"
    room = max(WIDTH - len(figures), MIN_NAME)
    return f"{_cut(indent + name, room):<{room}}{figures}".rstrip()


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room - 1]}…"


def _value(value: Param) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return UNKNOWN if value is None else spell_value(value)


def _larger(figure: Figure | Fraction) -> float:
    return max(figure.first or 0, figure.second or 0)


def _difference(figure: Figure) -> float | None:
    return None if figure.first is None or figure.second is None else figure.second - figure.first


def _cycles(comparison: Comparison, figure: Figure) -> list[str]:
    change = _difference(figure)
    if not change:
        shown = _cell(change, ".0f")
    elif "simulated" in (comparison.first.origin.kind, comparison.second.origin.kind):
        shown = f"{'+' if change > 0 else '-'}{rounded(abs(change))}"
    else:
        shown = f"{change:+,.0f}"
    return [*_sides(comparison, figure, rounded, ",.0f"), shown]


def _named(row: SiteRow | Drift) -> str:
    return row.name + (f" at {PurePath(row.file).name}:{row.line}" if row.file else "")


def _sides(
    comparison: Comparison, figure: Figure, simulated: Callable[[float], str], measured: str
) -> list[str]:
    """Each run's value, in the form for where it comes from."""
    sides = (comparison.first, figure.first), (comparison.second, figure.second)
    return [
        simulated(value) if value and side.origin.kind == "simulated" else _cell(value, measured)
        for side, value in sides
    ]


def _fraction(share: Fraction) -> list[str]:
    points = _cell(share.difference, "+z.1%").removesuffix("%")
    return [_cell(share.first, ".1%"), _cell(share.second, ".1%"), points]


def _cell(value: float | None, form: str) -> str:
    return UNKNOWN if value is None else format(value, form)
