"""The map of an output's error, as a Streamlit component."""

import streamlit as st

from warpsight.sim.run import ErrorMap, Run
from warpsight.viz.player.browser import script, stylesheet
from warpsight.viz.player.error_map_data import Cell, cells_of, error_map_data


def error_map(run: Run, errors: ErrorMap, key: str) -> Cell | None:
    """Draw `errors`, and give the cell that was clicked last. Another map needs another `key`."""
    component = st.components.v2.component(
        "warpsight_error_map", js=script("error-map.js"), css=stylesheet("error-map.css")
    )
    state = component(key=key, data=error_map_data(run, errors), on_cell_change=lambda: None)
    return dict(enumerate(cells_of(errors))).get(state.get("cell", -1))
