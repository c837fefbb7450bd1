"""The buttons that take a run or a lesson's player out of the app."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal

import streamlit as st

from warpsight.sim.analysis.timeline import Place
from warpsight.sim.formats import runfile
from warpsight.sim.run import Run
from warpsight.viz.player.components import Component
from warpsight.viz.player.run_page import run_page
from warpsight.viz.player.standalone import Mounted, Standalone

Width = Literal["content", "stretch"]


def save_page(run: Run, place: Place | None) -> None:
    _page_button(run.title, "run", partial(run_page, run, place), "stretch")


def save_example(run: Run, place: Place | None, opening: str) -> None:
    """A teaching page's run, under `opening`, which is the HTML of what that page showed."""
    _page_button(run.title, "example", partial(run_page, run, place, opening))


def save_component(name: str, opening: str, component: Component, data: object) -> None:
    """Any other player of a teaching page, with the `data` that it was mounted with."""
    _page_button(name, name, partial(Standalone, name, [opening, Mounted(component, {"": data})]))


def save_run(run: Run) -> None:
    st.download_button(
        "Save run",
        partial(runfile.to_bytes, run),
        _file_name(run.title, "run"),
        "application/zip",
        on_click="ignore",
        width="stretch",
    )


def _page_button(
    name: str, key: str, make: Callable[[], Standalone], width: Width = "content"
) -> None:
    """The page is made only when the button is pressed."""
    st.download_button(
        "Save page",
        lambda: make().html(),
        _file_name(name, "html"),
        "text/html",
        key=f"save {key}",
        help="One HTML file that plays with no network, for a course site or a colleague.",
        on_click="ignore",
        width=width,
    )


def _file_name(name: str, suffix: str) -> str:
    return re.sub(r"[^\w=-]+", "_", name)[:120] + f".{suffix}"
