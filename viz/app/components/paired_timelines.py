"""Two runs' timelines on one axis, as a Streamlit component."""

from warpsight.viz.app.components import mount
from warpsight.viz.player.components import PAIRED_TIMELINES


def paired_timelines(data: bytes) -> None:
    mount(PAIRED_TIMELINES, "paired timelines", data)
