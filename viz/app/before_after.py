"""What the Compare page leads with: the edit, and where it moved the cycles."""

from warpsight.sim.analysis.compare.result import Comparison
from warpsight.sim.analysis.compare.text import TextTable, breakdown_table, large_parts
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.viz.app import bars
from warpsight.viz.app.text import tag
from warpsight.viz.palette import colour_of_reason

MAX_DIFF_LINES = 2000
_LINE_STYLES = {"+": "ws-added", "-": "ws-removed", "@": "ws-faint"}


def table_html(table: TextTable) -> str:
    name, *figures = table.heading
    rows = ([bars.text(row[0]), *map(bars.number, row[1:])] for row in table.rows)
    return bars.table("ws-compared", [name, *(f">{heading}" for heading in figures)], rows)


def diff_html(diff: str) -> str:
    lines = diff.split("\n")
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = [f"… and {len(lines) - MAX_DIFF_LINES:,} more lines"]
    shown = "".join(tag("div", _style_of(line), line) for line in lines)
    return f'<div class="ws-listing ws-diff ws-code" tabindex="0">{shown}</div>'


def breakdown_html(comparison: Comparison) -> str:
    """Both runs' bars are on one scale, so a part that did not change has the same length."""
    parts, table = large_parts(comparison), breakdown_table(comparison)
    colours = {reason.label: colour_of_reason(reason) for reason in Reason}
    longest = max(
        cycles or 1 for part in parts for cycles in (part.cycles.first, part.cycles.second)
    )
    rows = []
    for part, (title, first, second, change) in zip(parts, table.rows, strict=True):
        a, b = (
            bars.bar(0, max(cycles or 0, 0) / longest, colours[part.name])
            for cycles in (part.cycles.first, part.cycles.second)
        )
        rows.append(
            [bars.text(title), bars.number(first), a, bars.number(second), b, bars.number(change)]
        )
    name, first, second, change = table.heading
    return bars.table(
        "ws-side-by-side", [name, f">{first}", "", f">{second}", "", f">{change}"], rows
    )


def _style_of(line: str) -> str:
    return "ws-faint" if line.startswith(("--- A/", "+++ B/")) else _LINE_STYLES.get(line[:1], "")
