"""The headline figures, and what each warp, unit and barrier did."""

import streamlit as st

from warpsight.viz.app.components.timeline import timeline
from warpsight.viz.app.headline import findings, headline, notes
from warpsight.viz.app.session import current_run
from warpsight.viz.app.sidebar import choose_place
from warpsight.viz.app.text import notice
from warpsight.viz.player.spotlight import on_fault


def page() -> None:
    run = current_run()
    if run is None:
        return
    headline(run)
    with st.container(key="errors"):
        findings(run, "error")
    if place := choose_place(run, "Timeline of"):
        timeline(run, place, spotlight=on_fault(run, place))
    else:
        notice("note", "This run holds totals only, so it has no timeline.")
    findings(run, "warning")
    notes(run)
