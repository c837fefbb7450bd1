"""The first page: the run, playing."""

import streamlit as st

from warpsight.viz import welcome
from warpsight.viz.app import session
from warpsight.viz.app.components.machine import player
from warpsight.viz.app.headline import findings, headline, notes
from warpsight.viz.app.sidebar import choose_place
from warpsight.viz.app.text import notice, origin_badge, tag

WELCOME = (
    "A real matrix multiplication: point at any part to learn what it is. "
    "New to GPUs? Take the tour, then the Lessons."
)


def page() -> None:
    run = session.current_run()
    if run is None:
        return
    with st.container(key="heading"):
        if run is welcome.shipped():
            _welcome()
        else:
            headline(run)
        findings(run, "error")
    if place := choose_place(run, "Look inside"):
        player(run, place=place, link=session.link_query())
    elif not run.failed:
        notice("note", "This run holds totals only, so there is nothing to play.")
    findings(run, "warning")
    notes(run)


def _welcome() -> None:
    run = welcome.shipped()
    words, action = st.columns((3.6, 1), vertical_alignment="center")
    name = tag("h1", "ws-kernel", run.kernel)
    origin = origin_badge(run.origin)
    words.html(f'<div class="ws-title">{name}{origin}{tag("p", "ws-params", WELCOME)}</div>')
    action.button(
        "Play FlashAttention-4",
        type="primary",
        width="stretch",
        on_click=session.switch_to,
        args=("fa4",),
        help="The real kernel of tirx-kernels. The first time, it has to be built.",
    )
