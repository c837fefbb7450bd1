"""The sidebar of the pages about a run: choose a kernel and simulate it, or open and save a run."""

import streamlit as st

from warpsight.kernels.catalogue import CATALOGUE, find_entry
from warpsight.kernels.recordings import shipped_names
from warpsight.kernels.upstream.registry import registry
from warpsight.sim.analysis.timeline import Place, places
from warpsight.sim.gpu import REFERENCE_GPU
from warpsight.sim.run import Run
from warpsight.viz.app import link, saving, session
from warpsight.viz.app.fields import choice_in_fields
from warpsight.viz.app.text import tag
from warpsight.viz.start import Choice, started_with


def choose_kernel() -> None:
    """Offer what the command line named, the catalogue and tirx-kernels. Nothing else can run."""
    start = started_with().choice
    edition, offered = session.offered()
    registered = [name for name, each in registry().items() if REFERENCE_GPU.keys() & each.archs]
    named = [choice.kernel for choice in (start, offered) if choice]
    own = [name for name in named if name not in (*CATALOGUE, *registered)]
    kernels = list(dict.fromkeys([*own, *CATALOGUE, *registered]))
    kernel = st.selectbox(
        "Kernel",
        kernels,
        kernels.index(offered.kernel) if offered else None,
        key=f"{edition}/kernel",
        on_change=_note_new_kernel,
        placeholder="Choose one to simulate",
    )
    if kernel is None:
        st.html(tag("p", "ws-quiet", "The run on screen was opened, not simulated here."))
        return
    first = next((c for c in (offered, start) if c and c.kernel == kernel), Choice(kernel))
    if entry := find_entry(kernel):
        st.html(tag("p", "ws-quiet", entry.summary))
    with st.form(f"parameters of {kernel}", border=False):
        choice = choice_in_fields(first, f"{edition}/{kernel}")
        submitted = st.form_submit_button("Simulate", type="primary", width="stretch")
    if st.session_state.pop("kernel is new", False) or submitted:
        session.ask_to_simulate(choice)


def open_and_save() -> None:
    run = session.current_run()
    with st.container(horizontal=True, gap="xsmall"):
        with st.popover("Open run", width="stretch"):
            kinds = "A run file, or an IKET or Proton trace"
            st.file_uploader(kinds, key="upload", on_change=_open_upload)
            st.selectbox(
                "Or a shipped run", shipped_names(), None, key="shipped", on_change=_open_shipped
            )
        if run:
            saving.save_run(run)
    if run:
        saving.save_page(run, _chosen_place(run))


def choose_launch() -> None:
    """Under the message that an uploaded trace has several, and for as long as one is shown."""
    upload, kept = st.session_state.get("upload"), session.current()
    is_shown = upload and kept and kept.name.startswith(f"{upload.name}, launch ")
    if not upload or not (is_shown or "--launch" in session.refusal()):
        return
    key = f"launch of {upload.file_id}"  # so that the next file starts with none

    def reopen() -> None:
        session.ask_to_open(upload.getvalue(), upload.name, st.session_state[key])

    st.number_input("Launch", 0, None, None, key=key, on_change=reopen, width=160)


def choose_from_history() -> None:
    """The tab's runs, once there is more than one."""
    by_name, kept = {each.name: each for each in session.history()}, session.current()
    if len(by_name) < 2 or kept is None:
        return
    key = f"history/{kept.name}/{next(iter(by_name))}"

    def note_change() -> None:
        # Streamlit also calls this if a late message repeats the value after a new run has come.
        if (name := st.session_state[key]) != kept.name:
            session.return_to(by_name[name])

    names = list(by_name)
    st.selectbox("Runs of this tab", names, names.index(kept.name), key=key, on_change=note_change)


def choose_place(run: Run, label: str) -> Place | None:
    """The SMs to look at, which all pages share. It is None if the run holds only totals."""
    options, state = places(run), st.session_state
    if not options:
        return None
    chosen = _chosen_place(run) or options[0]
    if state.get(label) != chosen:
        state[label] = chosen

    def note_change() -> None:
        state["sms"] = None if state[label] == options[0] else link.sms_of(state[label])

    st.sidebar.selectbox(label, options, key=label, on_change=note_change)
    return chosen


def _chosen_place(run: Run) -> Place | None:
    sms = st.session_state.get("sms")
    return next((place for place in places(run) if link.sms_of(place) == sms), None)


def _note_new_kernel() -> None:
    st.session_state["kernel is new"] = True


def _open_upload() -> None:
    if upload := st.session_state["upload"]:
        session.ask_to_open(upload.getvalue(), upload.name)


def _open_shipped() -> None:
    if name := st.session_state["shipped"]:
        session.ask_for_shipped(name)
        st.session_state["shipped"] = None  # so that it can be chosen again
