"""A real kernel's run at the foot of a teaching page."""

import streamlit as st

from warpsight.sim.analysis.timeline import Place
from warpsight.sim.run import Run
from warpsight.viz.app import examples, session
from warpsight.viz.app.components.machine import player
from warpsight.viz.app.saving import save_example
from warpsight.viz.player.markup import findings_html, origin_badge, tag

HINT = "Point at any part or word to have it explained."


def show_example(run: Run, opening: str, place: Place | None = None) -> None:
    """Its page gives the figures that matter. `opening` is that page's HTML, to save with it."""
    with st.container(horizontal=True, vertical_alignment="center"):
        words = (
            tag("strong", "", run.title) + origin_badge(run.origin) + tag("p", "ws-params", HINT)
        )
        st.html(f'<div class="ws-title">{words}</div>')
        save_example(run, place, examples.styled(opening))
        st.button(
            f"Use {run.kernel} on the other pages",
            on_click=session.switch_to,
            args=(run.kernel,),
            kwargs=run.params,
        )
    if run.failed:
        st.html(findings_html(run, "error"))
    player(run, "example", place)
