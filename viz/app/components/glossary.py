"""The glossary, as a Streamlit component."""

import streamlit as st

from warpsight.viz.player.browser import script
from warpsight.viz.player.glossary_data import glossary_data


def explain_terms() -> None:
    """Make every term on the page explain itself on hover, whichever element shows it.

    The frame calls this for all pages. Text that a canvas draws needs an `aria-label` on it.
    """
    component = st.components.v2.component("warpsight_glossary", js=script("glossary-component.js"))
    component(key="glossary", data=glossary_data())
