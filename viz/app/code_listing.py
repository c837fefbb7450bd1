"""A kernel's code, or a diff of it, as HTML. player/js/teaching.css styles it."""

from warpsight.sim.teaching.code_diff import Line
from warpsight.viz.app import bars
from warpsight.viz.player.markup import tag

_LOOKS = {"+": "ws-added", "-": "ws-removed", " ": ""}


def code_html(stretches: list[list[Line]]) -> str:
    gap = f"<tr>{bars.text('', 'ws-skip', 3)}</tr>"
    body = gap.join("".join(map(_row, lines)) for lines in stretches)
    return f'<div class="ws-listing"><table class="ws-table ws-source">{body}</table></div>'


def _row(line: Line) -> str:
    number = bars.text("" if line.mark == "-" else str(line.number), "ws-line")
    mark = bars.text(line.mark.replace("-", "−"))
    code = f'<td class="ws-code">{tag("code", "", line.text)}</td>'
    return f'<tr class="{_LOOKS[line.mark]}">{number}{mark}{code}</tr>'
