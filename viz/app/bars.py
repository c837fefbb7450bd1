"""Tables whose rows carry a bar, in plain HTML. player/js/analysis.css styles them."""

from collections.abc import Iterable, Sequence
from html import escape

import streamlit as st

from warpsight.viz.app.text import tag
from warpsight.viz.palette import PALETTE
from warpsight.viz.player.browser import stylesheet


def load_styles() -> None:
    st.html(f"<style>{stylesheet('analysis.css')}</style>")


def heading(title: str, explanation: str) -> str:
    return tag("h2", "ws-heading", title) + tag("p", "ws-quiet", explanation)


def bar(start: float, end: float, colour: str) -> str:
    """A cell with a bar between two fractions of its width, in a colour of the palette."""
    paint = PALETTE[colour]
    style = (
        f"margin-left:{start:.2%};width:{end - start:.2%};"
        f"--paint:light-dark({paint.light},{paint.dark})"
    )
    look = "ws-bar ws-hatched" if paint.hatched else "ws-bar"
    return f'<td class="ws-track"><div class="{look}" style="{style}"></div></td>'


def text(content: str, style: str = "", columns: int = 1) -> str:
    return f'<td class="{style}" colspan="{columns}">{escape(content)}</td>'


def number(content: str) -> str:
    return tag("td", "ws-number", content)


def table(style: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A heading that starts with ">" stands over numbers. A row is a list of cells."""
    head = "".join(
        tag("th", "ws-number" * name.startswith(">"), name.removeprefix(">")) for name in headings
    )
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f'<table class="ws-table {style}"><thead>{head}</thead><tbody>{body}</tbody></table>'
