"""Catalogue kernels that the teaching pages run for themselves, and what those pages share."""

from collections.abc import Mapping

import streamlit as st

from warpsight.jobs.checked import checked_run
from warpsight.jobs.prepare import prepare
from warpsight.sim.launch import Param
from warpsight.sim.run import Run
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import Manner
from warpsight.viz.player.browser import stylesheet
from warpsight.viz.player.markup import tag

MAX_KEPT = 32  # the ladder alone has 17


def simulate(kernel: str, params: Mapping[str, Param], manner: Manner = "usual") -> Run:
    job = prepare(kernel, params, settings={"l2_dirty_share": 0} if "clean L2" in manner else {})
    return checked_run(job) if manner == "checked" else job.simulate(full="every SM" in manner)


# Every tab shares these runs, so nothing may change them.
example_run = st.cache_resource(max_entries=MAX_KEPT, show_spinner=False)(simulate)


def building(kernel: str) -> str:
    return f"Simulating {kernel}. The first time, it has to be built"


def load_styles() -> None:
    st.html(f"<style>{stylesheet('analysis.css')}{stylesheet('teaching.css')}</style>")


def styled(html: str) -> str:
    """For a saved page, which has the other styles already."""
    return f'<style>{stylesheet("teaching.css")}</style><div class="ws-saved">{html}</div>'


def title_html(title: str) -> str:
    head = tag("h1", "ws-kernel", title) + tag("span", "ws-origin ws-simulated", "simulated")
    return f'<div class="ws-title">{head}</div>'


def show_drawing(drawing: Drawing) -> None:
    st.markdown(drawing.html(), unsafe_allow_html=True)  # st.html would strip the SVG
