"""The sidebar that every page shares: choose a kernel and simulate it, or open and save a run."""

import re
from collections.abc import Mapping
from functools import partial

import streamlit as st

from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.recordings import shipped_names
from warpsight.sim.analysis.timeline import Place, places
from warpsight.sim.gpu import shipped_gpus
from warpsight.sim.launch import Param
from warpsight.sim.params import spell_value
from warpsight.sim.run import Run
from warpsight.viz.app import link, saving, session
from warpsight.viz.app.text import tag
from warpsight.viz.player.run_page import run_page
from warpsight.viz.start import Choice, started_with


def choose_kernel() -> None:
    """Offer the catalogue, and what the command line named. Nothing else can be run from here."""
    start = started_with().choice
    edition, offered = session.offered()
    kernels = list(dict.fromkeys([*CATALOGUE, *([start.kernel] if start else [])]))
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
    entry = CATALOGUE.get(kernel)
    if entry:
        st.html(tag("p", "ws-quiet", entry.summary))

    with st.form(f"parameters of {kernel}", border=False):
        values = entry.complete(first.params) if entry else first.params
        params = _parameter_fields(kernel, values, entry.choices if entry else {})
        left, right = st.columns(2, gap="xsmall")
        gpus = list(dict.fromkeys([first.gpu, None, start.gpu if start else None, *shipped_gpus()]))
        gpu = left.selectbox("GPU", gpus, format_func=spell_value, key=_key(kernel, "--gpu"))
        full = right.selectbox(
            "SMs",
            (False, True),
            int(first.full),
            format_func=lambda every: "all" if every else "sample",
            key=_key(kernel, "--full"),
            help="Follow a representative sample of the SMs, or all of them, which is slower.",
        )
        submitted = st.form_submit_button("Simulate", type="primary", width="stretch")
    if st.session_state.pop("kernel is new", False) or submitted:
        session.ask_to_simulate(Choice(kernel, params, gpu, full, first.settings))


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


def open_and_save() -> None:
    with st.container(horizontal=True, gap="xsmall"):
        with st.popover("Open run", width="stretch"):
            kinds = "A run file, or an IKET or Proton trace"
            st.file_uploader(kinds, key="upload", on_change=_open_upload)
            st.number_input(
                "Launch, if the trace has several",
                0,
                None,
                None,
                key="launch",
                on_change=_open_upload,
            )
            st.selectbox(
                "Or a shipped run", shipped_names(), None, key="shipped", on_change=_open_shipped
            )
        if run := session.current_run():
            saving.save_run(run)
    if run:
        saving.save_page(run.title, partial(run_page, run, _chosen_place(run)), "stretch")


def _chosen_place(run: Run) -> Place | None:
    sms = st.session_state.get("sms")
    return next((place for place in places(run) if link.sms_of(place) == sms), None)


def _parameter_fields(
    kernel: str, values: Mapping[str, Param], choices: Mapping[str, tuple[Param, ...]]
) -> dict[str, Param]:
    params = {}
    for number, (name, value) in enumerate(values.items()):
        if number % 2 == 0:
            columns = st.columns(2, gap="xsmall")
        with columns[number % 2]:
            params[name] = _field(kernel, name, value, choices.get(name, ()))
    return params


def _field(kernel: str, name: str, value: Param, choices: tuple[Param, ...]) -> Param:
    key = _key(kernel, name)
    label = re.sub(r"(\W|_)", r"\\\1", name)  # a label is Markdown
    if isinstance(value, bool):
        choices = (False, True)
    if choices:
        default = CATALOGUE[kernel].defaults[name] if kernel in CATALOGUE else value
        options = list(dict.fromkeys([default, *choices] if default is None else choices))
        return st.selectbox(label, options, options.index(value), spell_value, key=key)
    if isinstance(value, str):
        return st.text_input(label, value, key=key)
    if isinstance(value, float):
        return st.number_input(label, value=value, format="%g", key=key)
    return st.number_input(label, value=value, step=1, placeholder=spell_value(None), key=key)


def _key(kernel: str, name: str) -> str:
    """A widget keeps its value for as long as it keeps its key."""
    return f"{session.offered()[0]}/{kernel}/{name}"


def _note_new_kernel() -> None:
    st.session_state["kernel is new"] = True


def _open_upload() -> None:
    if upload := st.session_state["upload"]:
        session.ask_to_open(upload.getvalue(), upload.name, st.session_state["launch"])


def _open_shipped() -> None:
    if name := st.session_state["shipped"]:
        session.ask_for_shipped(name)
