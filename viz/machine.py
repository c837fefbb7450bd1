"""The player, as a Streamlit component: an SM, the tiling and the timeline under one playhead."""

import hashlib

import streamlit as st

from warpsight.sim.analysis.timeline import Place, places
from warpsight.sim.run import Run
from warpsight.viz.browser import pack, script, stylesheet
from warpsight.viz.machine_data import machine_data
from warpsight.viz.timeline_data import timeline_data


def player(
    run: Run,
    key: str = "player",
    place: Place | None = None,
    link: dict[str, str] | None = None,
    cycle: int | None = None,
) -> None:
    """Play `place` of `run`, by default its most telling one. All of it happens in the browser.

    With `cycle` it opens paused there. `link` is the query of a link to the run, if there is one.
    """
    place = place or next(iter(places(run)), None)
    if place is None:
        return
    # Packing a large run takes a moment, and the page is rerun whenever any widget changes.
    slot = f"{key}-packed"
    packed = st.session_state.get(slot)
    if packed is None or packed[0] is not run or packed[1] != place:
        machine = machine_data(run, place)
        both = machine + timeline_data(run, place)
        header = {"id": hashlib.sha256(both).hexdigest(), "sizes": [len(machine), len(both)]}
        data = pack(header | {"link": link, "cycle": cycle}, {}) + both
        packed = st.session_state[slot] = run, place, data
    component = st.components.v2.component(
        "warpsight_player",
        js=script("player-component.js"),
        css="".join(map(stylesheet, ("timeline.css", "player.css", "inside.css"))),
    )
    component(key=key, data=packed[2])
