"""Online softmax as a Streamlit component. player/js/softmax.js plays it, with no rerun."""

from collections.abc import Sequence

import streamlit as st

from warpsight.sim.tables import Table
from warpsight.sim.teaching.softmax import Inputs
from warpsight.viz.player.browser import script, stylesheet
from warpsight.viz.player.softmax_data import softmax_data


def softmax_player(inputs: Inputs, threshold: float, votes: Sequence[Table]) -> None:
    component = st.components.v2.component(
        "warpsight_softmax", js=script("softmax.js"), css=stylesheet("softmax.css")
    )
    component(key="softmax", data=softmax_data(inputs, threshold, votes))
