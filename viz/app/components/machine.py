"""The player, as a Streamlit component: an SM, the tiling and the timeline under one playhead."""

import streamlit as st

from warpsight.sim.analysis.timeline import Place, places
from warpsight.sim.run import Run
from warpsight.viz.app.components import mount
from warpsight.viz.player.components import PLAYER
from warpsight.viz.player.player_data import player_data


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
    if packed is None or packed[0] is not run or packed[1] != (place, cycle):
        packed = st.session_state[slot] = run, (place, cycle), player_data(run, place, link, cycle)
    mount(PLAYER, key, packed[2])
