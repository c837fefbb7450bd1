"""Two runs' timelines on one axis, as a Streamlit component."""

import streamlit as st

from warpsight.viz.player.browser import script, stylesheet


def paired_timelines(data: bytes) -> None:
    component = st.components.v2.component(
        "warpsight_paired_timelines",
        js=script("compare-component.js"),
        css=stylesheet("timeline.css") + stylesheet("compare.css"),
    )
    component(key="paired timelines", data=data)
