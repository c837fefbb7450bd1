"""The map of an output's error, as a Streamlit component."""

from warpsight.sim.run import ErrorMap, Run
from warpsight.viz.app.components import mount
from warpsight.viz.player.components import ERROR_MAP
from warpsight.viz.player.error_map_data import Cell, cells_of, error_map_data


def error_map(run: Run, errors: ErrorMap, key: str) -> Cell | None:
    """Draw `errors`, and give the cell that was clicked last. Another map needs another `key`."""
    state = mount(ERROR_MAP, key, error_map_data(run, errors), on_cell_change=lambda: None)
    return dict(enumerate(cells_of(errors))).get(state.get("cell", -1))
