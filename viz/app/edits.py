"""Simulating the user's own kernel again whenever one of its files is saved.

The check takes longer than the simulation, so it runs once the new picture is on its way.
"""

from itertools import count

import streamlit as st

from warpsight.jobs.build import keep_warm
from warpsight.viz.app import session

LOOK_EVERY = 0.25  # seconds


def watch() -> None:
    choice, files = st.session_state.get("watched", (None, None))
    if choice is None:
        return
    keep_warm()  # a new shape or an edit is likely to come next
    if not (files.target or session.awaits_check()):
        return
    looks = count()  # the first is part of drawing the page

    @st.fragment(run_every=LOOK_EVERY)
    def look() -> None:
        if files.has_changed():
            session.ask_to_simulate(choice, check_later=True)
            st.rerun()
        elif next(looks) > 1 and session.awaits_check():
            session.finish_check()
            st.rerun()

    with st.sidebar:
        look()
