"""Simulating the user's own kernel again whenever its file is saved."""

import streamlit as st

from warpsight.viz.app import session


def watch() -> None:
    choice, edited = st.session_state.get("watched", (None, None))
    if choice is None or ".py" not in choice.kernel:
        return

    @st.fragment(run_every=1)
    def look() -> None:
        if session.last_edit(choice) != edited:
            session.ask_to_simulate(choice)
            st.rerun()

    with st.sidebar:
        look()
