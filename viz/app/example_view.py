"""A real kernel's run at the foot of a teaching page."""

import streamlit as st

from warpsight.sim.run import Run
from warpsight.viz.app import saving, session
from warpsight.viz.app.components.machine import player
from warpsight.viz.app.examples import figures
from warpsight.viz.app.headline import findings, headline


def show_example(run: Run, evidence: dict[str, str], key: str) -> None:
    """`evidence` are the run's figures that bear on the page."""
    headline(run)
    findings(run, "error")
    if evidence:
        figures(evidence)
    player(run, key=key)
    with st.container(horizontal=True):
        st.button(
            f"Use {run.kernel} on the other pages",
            on_click=session.switch_to,
            args=(run.kernel,),
            kwargs=run.params,
        )
        saving.save_example(run, evidence, key)
