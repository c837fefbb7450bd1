"""The buttons that take a run or a lesson's player out of the app."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal

import streamlit as st

from warpsight.sim.formats import runfile
from warpsight.sim.run import Run
from warpsight.viz.player.standalone import Standalone

Width = Literal["content", "stretch"]


def save_page(name: str, make: Callable[[], Standalone], width: Width = "content") -> None:
    """A button that saves a page, which is made only when it is pressed."""
    st.download_button(
        "Save page",
        lambda: make().html(),
        _file_name(name, "html"),
        "text/html",
        key=f"save {name}",
        help="One HTML file that plays with no network, for a course site or a colleague.",
        on_click="ignore",
        width=width,
    )


def save_run(run: Run) -> None:
    st.download_button(
        "Save run",
        partial(runfile.to_bytes, run),
        _file_name(run.title, "run"),
        "application/zip",
        on_click="ignore",
        width="stretch",
    )


def _file_name(name: str, suffix: str) -> str:
    return re.sub(r"[^\w=-]+", "_", name)[:120] + f".{suffix}"
