"""Online softmax as a Streamlit component. player/js/softmax.js plays it, with no rerun."""

from collections.abc import Sequence

from warpsight.sim.tables import Table
from warpsight.sim.teaching.softmax import Inputs
from warpsight.viz.app.components import mount
from warpsight.viz.app.saving import save_component
from warpsight.viz.player.components import SOFTMAX
from warpsight.viz.player.softmax_data import softmax_data


def softmax_player(inputs: Inputs, threshold: float, votes: Sequence[Table]) -> None:
    mount(SOFTMAX, "softmax", data := softmax_data(inputs, threshold, votes))
    save_component("Online softmax", SOFTMAX, data)
