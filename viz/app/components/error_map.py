"""The map of an output's error, as a Streamlit component."""

import streamlit as st

from warpsight.sim.run import ErrorMap, Run
from warpsight.viz.app import address
from warpsight.viz.app.components import mount
from warpsight.viz.player.components import ERROR_MAP
from warpsight.viz.player.error_map_data import Cell, cells_of, error_map_data


def error_map(run: Run, errors: ErrorMap, key: str) -> Cell | None:
    """Draw `errors`, and give the cell that was clicked last. Another map needs another `key`."""
    cells = cells_of(errors)
    chosen = address.value("cell", range(len(cells)), None)

    def note_click() -> None:
        address.put("cell", st.session_state[key]["cell"])

    mount(
        ERROR_MAP, key, error_map_data(run, errors) | {"chosen": chosen}, on_cell_change=note_click
    )
    return None if chosen is None else cells[chosen]
