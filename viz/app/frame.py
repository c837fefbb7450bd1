"""What surrounds every page."""

import streamlit as st

from warpsight.viz import welcome
from warpsight.viz.app import address, edits, link, session, sidebar
from warpsight.viz.app.components.address_bar import write_address
from warpsight.viz.app.components.glossary import explain_terms
from warpsight.viz.app.text import tag
from warpsight.viz.player.browser import stylesheet

TEACHING = ("lessons", "ladder", "softmax")  # pages that run kernels of their own


def show(pages: list[st.Page]) -> None:
    st.set_page_config("Warpsight", layout="wide", initial_sidebar_state=270)
    st.html(f"<style>{stylesheet('page.css')}</style>")
    page = st.navigation(pages, position="top")
    explain_terms()
    session.follow(address.arrive(page.url_path))
    if page.url_path in TEACHING:
        query = session.address_query()
        write_address({} if query == link.query_of(welcome.CHOICE) else query)
    else:
        _around_a_run()
        # What `verify` saved has no times, so the first page would show little of it.
        if session.has_new_values() and not page.url_path:
            st.switch_page(next((each for each in pages if each.url_path == "values"), page))
        write_address(session.address_query())
    page.run()


def _around_a_run() -> None:
    with st.sidebar:
        st.html(tag("div", "ws-brand", "Warpsight"))
        with st.container():  # so that what follows keeps its place, however much this holds
            sidebar.choose_kernel()
    with st.container(key="status"):  # always there, so that what is below keeps its state
        session.catch_up()
        sidebar.choose_launch()
    with st.sidebar:
        sidebar.open_and_save()
        with st.container():
            sidebar.choose_from_history()
    edits.watch()
