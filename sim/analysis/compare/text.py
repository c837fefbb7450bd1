"""A Comparison in words and in tables of text, for the terminal and the app alike."""

import textwrap
from pathlib import PurePath
from typing import NamedTuple

from warpsight.sim.analysis.compare.result import Comparison, Drift, Figure, Fraction, SiteRow
from warpsight.sim.analysis.reports.text import WIDTH, printable
from warpsight.sim.run import Run

UNKNOWN = "–"
SITE_ROWS = 10  # in the terminal
SMALLEST_SHARE = 0.005


class TextTable(NamedTuple):
    """Each row is a name, and then the first run's figure, the second's, and how they differ."""

    heading: list[str]
    rows: list[list[str]]


def side_names(comparison: Comparison) -> tuple[str, str]:
    first, second = comparison.first.origin.kind, comparison.second.origin.kind
    return (first, second) if first != second else (f"{first} A", f"{second} B")


def tables(comparison: Comparison, max_sites: int) -> list[TextTable]:
    """The totals, the roles and the sites, as far as they have rows."""
    names = side_names(comparison)
    totals = [
        ("Time, µs", comparison.time_us, ",.2f"),
        ("Cycles", comparison.cycles, ",.0f"),
        ("Cycles an iteration", comparison.iteration_cycles, ",.0f"),
    ]
    is_model = [name.split()[0] == "simulated" for name in names] == [False, True]
    known = [row for row in totals if (row[1].first, row[1].second) != (None, None)]
    found = [
        TextTable(
            ["In total", *names, "error" if is_model else "change"],
            [[name, *_figure(figure, form)] for name, figure, form in known],
        ),
        TextTable(
            ["Time spent waiting", *names, "points"],
            [[row.role, *_fraction(row.waiting)] for row in comparison.roles],
        ),
        TextTable(["Waits that differ most", *names, "points"], _sites(comparison.waits)),
        TextTable(["Ranges that differ most", *names, "points"], _sites(comparison.ranges)),
    ]
    for table in found[2:]:
        del table.rows[max_sites:]
    return [table for table in found if table.rows]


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
    for table in tables(comparison, SITE_ROWS):
        sections.append([_line(table.heading), *(_line(row, "  ") for row in table.rows)])
    sections += [_wrap(drift_sentence(comparison)), _wrap(" ".join(comparison.notes))]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _line(cells: list[str], indent: str = "") -> str:
    name, first, second, difference = cells
    room = WIDTH - 35
    name = indent + name
    name = name if len(name) <= room else f"{name[: room - 1]}…"
    return f"{name:<{room}}{first:>13}{second:>13}{difference:>9}"


def _sites(rows: list[SiteRow]) -> list[list[str]]:
    large = (r for r in rows if max(r.share.first or 0, r.share.second or 0) >= SMALLEST_SHARE)
    return [[f"{row.role}: {_named(row)}", *_fraction(row.share)] for row in large]


def _named(row: SiteRow | Drift) -> str:
    return row.name + (f" at {PurePath(row.file).name}:{row.line}" if row.file else "")


def _figure(figure: Figure, form: str) -> list[str]:
    return [_cell(figure.first, form), _cell(figure.second, form), _cell(figure.error, "+z.1%")]


def _fraction(share: Fraction) -> list[str]:
    points = _cell(share.difference, "+z.1%").removesuffix("%")
    return [_cell(share.first, ".1%"), _cell(share.second, ".1%"), points]


def _cell(value: float | None, form: str) -> str:
    return UNKNOWN if value is None else format(value, form)
