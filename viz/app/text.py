"""Text that came from a user or a trace. Streamlit's own elements would read it as Markdown."""

import re
from typing import Literal

import streamlit as st

from warpsight.viz.player.markup import figure_list, origin_badge, tag

__all__ = ["figure_list", "naming_controls", "notice", "origin_badge", "tag"]

# The simulator writes for the command line. The first pattern that fits a place is used.
_CONTROLS = {
    r"--full simulates all": "“SMs: all” in the sidebar simulates all",
    r"that of --full": "that of all SMs",
    r"leave out --full": "choose “SMs: sample” in the sidebar",
    r"without --full": "of a sample of the SMs",
    r"`?(warpsight )?check --full`?": "“SMs: all” in the sidebar",
    r"`?--full`?": "“SMs: all” in the sidebar",
    r"Use --gpu (\w+)": r"Choose \1 under GPU in the sidebar",
    r"Choose with --launch N from": "Under Launch, below, choose from",
    r"See `warpsight list \w+`": "Choose one under config in the sidebar",
    r", or `(warpsight )?run --no-values` for its time alone": "",
}


def naming_controls(text: str) -> str:
    """A message of the simulator, with the app's controls in place of the command line's flags."""
    for pattern, control in _CONTROLS.items():
        text = re.sub(pattern, control, text)
    return text


def notice(severity: Literal["error", "warning", "note"], text: str) -> None:
    st.html(tag("div", f"ws-notice ws-{severity}", naming_controls(text)))
