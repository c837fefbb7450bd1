"""Text that came from a user or a trace. Streamlit's own elements would read it as Markdown."""

from html import escape
from typing import Literal

import streamlit as st

from warpsight.sim.run import Origin


def tag(name: str, style: str, text: str) -> str:
    """An HTML element of the class `style` (see player/js/page.css) that holds `text` as text."""
    return f'<{name} class="{style}">{escape(text)}</{name}>'


def origin_badge(origin: Origin) -> str:
    return tag("span", f"ws-origin ws-{origin.kind}", str(origin))


def figure_list(style: str, values: dict[str, str]) -> str:
    cells = "".join(
        f"<div>{tag('dt', 'ws-quiet', label)}{tag('dd', 'ws-figure', value)}</div>"
        for label, value in values.items()
    )
    return f'<dl class="{style}">{cells}</dl>'


def notice(severity: Literal["error", "warning", "note"], text: str) -> None:
    st.html(tag("div", f"ws-notice ws-{severity}", text))
