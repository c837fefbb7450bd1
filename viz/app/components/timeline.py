"""The timeline as a Streamlit component."""

import streamlit as st

from warpsight.sim.analysis.timeline import Place
from warpsight.sim.run import Run
from warpsight.viz.app.components import mount
from warpsight.viz.player.components import TIMELINE
from warpsight.viz.player.spotlight import Spotlight
from warpsight.viz.player.timeline_data import timeline_data


def timeline(
    run: Run, place: Place, key: str = "timeline", spotlight: Spotlight | None = None
) -> None:
    """Draw `place` of `run`. Zooming and clicking happen in the browser, with no rerun."""
    # Packing a large run takes a moment, and the page is rerun whenever any widget changes.
    slot = f"{key}-packed"
    packed = st.session_state.get(slot)
    if packed is None or packed[0] is not run or packed[1] != place:
        packed = st.session_state[slot] = run, place, timeline_data(run, place, spotlight)
    mount(TIMELINE, key, packed[2])
