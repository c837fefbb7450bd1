"""The run that one browser tab is looking at. Every page reads it from here."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from warpsight.jobs.build import Progress
from warpsight.jobs.prepare import prepare
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.recordings import open_run, shipped_names, shipped_run
from warpsight.sim.errors import InputError
from warpsight.sim.formats import reading
from warpsight.sim.launch import Param
from warpsight.sim.run import Run
from warpsight.viz import welcome
from warpsight.viz.app import link
from warpsight.viz.app.text import notice, tag
from warpsight.viz.start import Choice, started_with


def current_run() -> Run | None:
    """The last run that was made or opened without an error."""
    return st.session_state.get("run")


def current_choice() -> Choice | None:
    """What the current run simulated, or None if it came from a file."""
    run, choice = st.session_state.get("simulated", (None, None))
    return choice if run is current_run() else None


def offered() -> tuple[int, Choice | None]:
    """What the sidebar's fields start from, and a number that changes when they must restart."""
    return st.session_state.get("offered", (0, None))


def link_query() -> dict[str, str]:
    """The query of a link to the current run. It is empty for a file, which no link can name."""
    run, name = st.session_state.get("shipped as", (None, None))
    if choice := current_choice():
        return link.query_of(choice)
    return {"run": name} if name and run is current_run() else {}


def linked_moment() -> tuple[tuple[int, ...], int | None]:
    """The SMs and the cycle that the link named, for as long as its run is the current one."""
    run, query = st.session_state.get("linked", (None, {}))
    query = query if run is current_run() else {}
    cycle = link.whole_numbers(query.get("cycle", ""))
    return link.whole_numbers(query.get("sms", "")), cycle[0] if cycle else None


def has_new_values() -> bool:
    """True once for each run that was opened with the values of `verify` in it."""
    return st.session_state.pop("new values", False)


def switch_to(kernel: str, **params: Param) -> None:
    """Make a catalogue kernel the app's run, sidebar and all. Use it as a button's `on_click`."""
    choice = Choice(kernel, CATALOGUE[kernel].complete(params))
    _offer(choice)
    ask_to_simulate(choice)


def ask_to_simulate(choice: Choice) -> None:
    def simulate(progress: Progress) -> Run:
        st.session_state["watched"] = choice, _last_edit(choice)
        job = prepare(choice.kernel, choice.params, choice.gpu, progress=progress)
        progress("Running the model")
        run = job.simulate(choice.full)
        st.session_state["simulated"] = run, choice
        return run

    _ask("Simulating", simulate)


def ask_to_open(data: bytes, name: str, launch: int | None = None) -> None:
    _ask("Opening the run", lambda _: reading.from_bytes(data, name, launch))


def ask_for_shipped(name: str) -> None:
    def open_shipped(_: Progress) -> Run:
        st.session_state["shipped as"] = (run := shipped_run(name)), name
        return run

    _ask("Opening the run", open_shipped)


def begin() -> None:
    """In a new tab, ask for what the link named, or else the command line."""
    state, query = st.session_state, st.query_params.to_dict()
    if "begun" in state:
        return
    state["begun"] = True
    start = started_with()
    choice, state["link to follow"] = start.choice, query
    try:
        if "kernel" in query:
            choice = link.choice_of(query, start.choice)
        elif "run" in query:
            if query["run"] not in shipped_names():
                raise InputError(f"The link names the run {query['run']!r}, which does not ship.")
            ask_for_shipped(query["run"])
            return
    except InputError as error:
        state["link refusal"], state["link to follow"] = str(error), {}
    _offer(choice or (None if start.run_file else welcome.CHOICE))
    if choice and choice != welcome.CHOICE:
        ask_to_simulate(choice)
    elif not choice and (path := start.run_file):
        _ask("Opening the run", lambda _: open_run(path, start.launch))
    else:
        state["simulated"] = welcome.shipped(), welcome.CHOICE
        _ask("Opening the run", lambda _: welcome.shipped())


def catch_up() -> None:
    """Do what was last asked for. If it is refused, say why and keep the run that there was."""
    state = st.session_state
    # The place is taken either way, so that what is below it keeps its position and its state.
    with st.container(key="status"):
        if asked := state.get("asked"):
            (doing, make), before = asked, current_run()
            with st.spinner(doing, show_time=True):
                step = st.empty()
                try:
                    state["run"] = make(lambda text: _show_step(step, text))
                    state["refusal"] = state.pop("link refusal", None)
                except InputError as error:
                    state["refusal"] = str(error)
                del state["asked"]  # not before: a click meanwhile restarts the script
                step.empty()
            query = state.pop("link to follow", None)
            if current_run() is not before:
                _take_up_new_run(query)
        if refusal := state.get("refusal"):
            notice("error", refusal)


def watch_for_edits() -> None:
    """Simulate the user's own kernel again whenever its file is saved."""
    choice, edited = st.session_state.get("watched", (None, None))
    if choice is None or choice.kernel in CATALOGUE or ".py:" not in choice.kernel:
        return

    @st.fragment(run_every=1)
    def look() -> None:
        if _last_edit(choice) != edited:
            ask_to_simulate(choice)
            st.rerun()

    with st.sidebar:
        look()


def _last_edit(choice: Choice) -> int | None:
    """Of the file in "file.py:name". An editor may remove it for a moment while it saves."""
    with suppress(OSError):
        return Path(choice.kernel.rpartition(":")[0]).expanduser().stat().st_mtime_ns
    return None


def _take_up_new_run(followed: dict[str, str] | None) -> None:
    """Keep the address and the sidebar true to the run."""
    state = st.session_state
    state["new values"] = state["run"].verification is not None
    if followed is not None:
        state["linked"] = current_run(), followed
    else:
        others = {key: value for key, value in st.query_params.items() if key not in link.KEYS}
        st.query_params.from_dict(others | link_query())
    if current_choice() is None and ("watched" in state or offered()[1]):
        state.pop("watched", None)
        _offer(None)
        st.rerun()  # the sidebar has been drawn already


def _offer(choice: Choice | None) -> None:
    st.session_state["offered"] = offered()[0] + 1, choice


def _show_step(place: DeltaGenerator, text: str) -> None:
    place.html(tag("p", "ws-quiet", f"{text}…"))


def _ask(doing: str, make: Callable[[Progress], Run]) -> None:
    st.session_state["asked"] = doing, make
