"""The browser's address, as a Streamlit component."""

from collections.abc import Mapping

from warpsight.viz.app import address
from warpsight.viz.app.components import mount
from warpsight.viz.player.components import ADDRESS


def write_address(run: Mapping[str, str]) -> None:
    """`st.query_params` would add a second step of history to every change of page."""
    mount(ADDRESS, "address", address.for_browser(run))
