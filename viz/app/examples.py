"""Catalogue kernels that the teaching pages run for themselves, apart from the tab's own run."""

import streamlit as st

from warpsight.jobs.prepare import Job, prepare
from warpsight.sim.launch import Param
from warpsight.sim.run import Run
from warpsight.viz.app.text import figure_list, tag
from warpsight.viz.player.browser import stylesheet

MAX_KEPT = 16


@st.cache_resource(max_entries=MAX_KEPT, show_spinner=False)
def example_job(kernel: str, **params: Param) -> Job:
    return prepare(kernel, params)


@st.cache_resource(max_entries=MAX_KEPT, show_spinner=False)
def example_run(kernel: str, **params: Param) -> Run:
    """Every tab shares it, so nothing may change it."""
    return example_job(kernel, **params).simulate()


def building(kernel: str) -> str:
    return f"Simulating {kernel}. The first time, it has to be built"


def load_styles() -> None:
    st.html(f"<style>{stylesheet('analysis.css')}{stylesheet('teaching.css')}</style>")


def opening(title: str, idea: str, origin: str = "simulated · B200") -> None:
    """A page's title, where its numbers come from, and what it is about."""
    head = tag("h1", "ws-kernel", title) + tag("span", "ws-origin ws-simulated", origin)
    st.html(html := f'<div class="ws-title">{head}</div>{tag("p", "ws-idea", idea)}')
    st.session_state["opening"] = html  # a page that is saved from this one starts with it too


def figures(values: dict[str, str]) -> None:
    st.html(figure_list("ws-figures ws-results", values))
