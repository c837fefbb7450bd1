"""What heads every page about a run: its name, where its numbers come from, and the main ones."""

import streamlit as st

from warpsight.sim.run import Run
from warpsight.viz.app.text import naming_controls
from warpsight.viz.player.markup import figures, findings_html, headline_html, notes_html

__all__ = ["figures", "findings", "headline", "notes"]


def headline(run: Run) -> None:
    st.html(headline_html(run))


def findings(run: Run, severity: str) -> None:
    if html := findings_html(run, severity, naming_controls):
        st.html(html)


def notes(run: Run) -> None:
    st.html(notes_html(run, naming_controls))
