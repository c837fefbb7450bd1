"""The run that one browser tab is looking at, and those before it. Every page reads them here."""

import dataclasses
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

import streamlit as st
from msgspec.structs import replace

from warpsight.jobs.build import Progress
from warpsight.jobs.checked import Unchecked, checked_run, simulated_first
from warpsight.jobs.kept_runs import prepare
from warpsight.jobs.watch import Watch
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

MAX_KEPT = 24  # runs in a tab's history; a large one takes tens of MB
MAX_TABS = 3  # whose histories are held for a reload
CHECKING = (
    "The check for hangs and races is still running. Until it ends, this run may hide a fault."
)


@dataclasses.dataclass(frozen=True, eq=False)
class Kept:
    """A run of the tab's history. No other has its name, which is the user's text."""

    name: str
    run: Run
    choice: Choice | None  # what was simulated, or None if it came from a file
    query: dict[str, str]  # its part of the address
    files: Watch | None = None  # that it was built from
    unchecked: Unchecked | None = None  # until `finish_check`

    def __str__(self) -> str:
        return self.name


class _Asked(NamedTuple):
    name: str
    choice: Choice | None
    query: dict[str, str]
    make: Callable[[Progress], Run | Unchecked]


def history() -> list[Kept]:
    """Every run that this tab has made or opened, on any page, the newest first."""
    return list(st.session_state.get("history", []))


def current() -> Kept | None:
    return st.session_state.get("current")


def current_run() -> Run | None:
    """The last run that was made or opened without an error."""
    return kept.run if (kept := current()) else None


def current_choice() -> Choice | None:
    """What the current run simulated, or None if it came from a file."""
    return kept.choice if (kept := current()) else None


def apply(
    params: Mapping[str, Param] | None = None,
    settings: Mapping[str, float] | None = None,
    to: Choice | None = None,
) -> None:
    """Simulate the current kernel, or `to`, with changes. Use it as a button's `on_click`.

    `params` are those of `name=value`, and `settings` those of `--set`. The sidebar and the address
    follow, the run before stays in `history()`, and Back returns to it. No file is changed.
    """
    choice = to or current_choice()
    assert choice, "a run from a file cannot be changed"
    params, settings = {**choice.params, **(params or {})}, {**choice.settings, **(settings or {})}
    choice = replace(choice, params=params, settings=settings)
    _offer(choice)
    ask_to_simulate(choice)


def switch_to(kernel: str, **params: Param) -> None:
    """Make a catalogue kernel the app's run, sidebar and all. Use it as a button's `on_click`."""
    choice = Choice(kernel, CATALOGUE[kernel].complete(params))
    _offer(choice)
    ask_to_simulate(choice)
    st.toast(f"Machine, Timeline and Stalls now show `{kernel}`.")


def return_to(kept: Kept) -> None:
    """Make a run of the history the current one."""
    state = st.session_state
    state.pop("asked", None)
    state["refusal"] = state["sms"] = None
    if kept is not current() or offered()[1] != kept.choice:
        _offer(kept.choice)
    state["current"] = kept
    state["watched"] = kept.choice, kept.choice and Watch(kept.choice.kernel)


def offered() -> tuple[int, Choice | None]:
    """What the sidebar's fields start from, and a number that changes when they must restart."""
    return st.session_state.get("offered", (0, None))


def link_query() -> dict[str, str] | None:
    """The query of a link to the current run. It is None for a file, which no link can open."""
    kept = current()
    return kept.query if kept and "file" not in kept.query else None


def address_query() -> dict[str, str]:
    """The address's part for the run, which on a teaching page may still be to make."""
    state = st.session_state
    shown = state.get("asked") or current()
    others = {key: state[key] for key in ("sms", "tab") if state.get(key)}
    return {**(shown.query if shown else {}), **others}


def has_new_values() -> bool:
    """True once for each run that was opened with the values of `verify` in it."""
    return st.session_state.pop("new values", False)


def ask_to_simulate(choice: Choice, check_later: bool = False) -> None:
    """With `check_later` the page is drawn sooner, and `finish_check` must follow."""

    def simulate(progress: Progress) -> Run | Unchecked:
        st.session_state["watched"] = choice, Watch(choice.kernel)
        job = prepare(choice.kernel, choice.params, choice.gpu, choice.settings, progress)
        return (simulated_first if check_later else checked_run)(job, choice.full, progress)

    query = link.query_of(choice)
    _chosen_here()[str(query)] = choice
    _ask(_Asked(_name_of(choice), choice, query, simulate))


def ask_to_open(data: bytes, name: str, launch: int | None = None) -> None:
    shown = _unused(name if launch is None else f"{name}, launch {launch}")
    _ask(_Asked(shown, None, {"file": shown}, lambda _: reading.from_bytes(data, name, launch)))


def ask_for_shipped(name: str) -> None:
    _ask(_Asked(name, None, {"run": name}, lambda _: shipped_run(name)))


def follow(query: dict[str, str] | None) -> None:
    """Ask for the run that an address names, or with no name in it, the command line's."""
    if query is None:
        return
    state, sms, tab = st.session_state, query.pop("sms", None), query.pop("tab", "")
    if not history() and (earlier := _histories().get(tab)):
        state["tab"], state["history"] = tab, earlier
    try:
        _follow(query)
        state["sms"] = state["linked sms"] = sms
    except InputError as error:
        if current() is None:
            _follow({})
        state["refusal"] = state["link refusal"] = str(error)
    if "asked" not in state:
        state.pop("link refusal", None)


def catch_up() -> None:
    """Do what was last asked for. If it is refused, say why and keep the run that there was."""
    state = st.session_state
    if asked := state.get("asked"):
        with st.spinner("Simulating" if asked.choice else "Opening the run", show_time=True):
            step = st.empty()
            try:
                made = asked.make(lambda text: step.html(tag("p", "ws-quiet", f"{text}…")))
                built, files = state.get("watched", (None, None))
                files = files if built is asked.choice else None
                run, later = (made.run, made) if isinstance(made, Unchecked) else (made, None)
                _keep(Kept(_unused(asked.name), run, asked.choice, asked.query, files, later))
            except InputError as error:
                state["refusal"] = str(error)
            del state["asked"]  # not before: a click meanwhile restarts the script
            step.empty()
        if current() and not (asked.choice or current_choice()) and offered()[1]:
            _offer(None)
            st.rerun()  # the sidebar has been drawn already
    if refusal():
        notice("error", refusal())
    if awaits_check():
        notice("note", CHECKING)


def awaits_check() -> bool:
    return bool((kept := current()) and kept.unchecked)


def finish_check() -> None:
    """Put the current run, once it is checked, in the place of the unchecked one."""
    state, kept = st.session_state, current()
    assert kept and kept.unchecked
    try:
        run = kept.unchecked.checked()
    except InputError as error:
        run, state["refusal"] = kept.run, f"This run cannot be checked. {error}"
    done = dataclasses.replace(kept, run=run, unchecked=None)
    state["history"] = [done if each is kept else each for each in history()]
    _hold_history()
    if current() is kept:
        state["current"] = done


def refusal() -> str:
    """Why the last thing that was asked for was not done, if it was not."""
    return st.session_state.get("refusal") or ""


def _follow(query: dict[str, str]) -> None:
    start = started_with()
    path = start.run_file
    own_file = (
        {"run": path} if path and path in shipped_names() else {"file": Path(path or "").name}
    )
    if not query.keys() & {"kernel", "run", "file"}:
        query = own_file if path else link.query_of(start.choice or welcome.CHOICE)
    unedited = (kept for kept in history() if not (kept.files and kept.files.has_changed()))
    recent = [kept for kept in (current(), *unedited) if kept and kept.query == query]
    if recent:
        return_to(recent[0])
    elif path and query == own_file:
        _offer(None)
        _ask(_Asked(Path(path).name, None, query, lambda _: open_run(path, start.launch)))
    elif "kernel" in query:
        _follow_choice(query, start.choice)
    elif "file" in query:
        raise InputError(
            f"This address was showing the file {query['file']}, and the app does not keep an "
            "upload after a reload. Open it again with Open run, in the sidebar."
        )
    elif query["run"] in shipped_names():
        _offer(None)
        ask_for_shipped(query["run"])
    else:
        raise InputError(f"The link names the run {query['run']!r}, which does not ship.")


def _follow_choice(query: dict[str, str], own: Choice | None) -> None:
    if query == link.query_of(choice := welcome.CHOICE):
        _ask(_Asked(_name_of(choice), choice, query, lambda _: welcome.shipped()))
    elif own and query == link.query_of(own):
        ask_to_simulate(choice := own)
    else:
        ask_to_simulate(choice := _chosen_here().get(str(query)) or link.choice_of(query, own))
    _offer(choice)


@st.cache_resource(show_spinner=False)
def _chosen_here() -> dict[str, Choice]:
    """By query, in every tab. A reload may repeat these, even with text that a link may not set."""
    return {}


@st.cache_resource(show_spinner=False)
def _histories() -> dict[str, list[Kept]]:
    """By the `tab` of an address. A reload starts a new session, which takes its runs from here."""
    return {}


def _hold_history() -> None:
    """One run needs no holding, because its address makes it again. Uploads stay in their tab."""
    held, runs = _histories(), [kept for kept in history() if "file" not in kept.query]
    if len(runs) > 1:
        tab = st.session_state.setdefault("tab", token_hex(4))
        held.pop(tab, None)  # so that it becomes the newest
        held[tab] = runs
        for oldest in list(held)[:-MAX_TABS]:
            held.pop(oldest, None)


def _keep(kept: Kept) -> None:
    state = st.session_state
    state["history"] = [kept, *history()][:MAX_KEPT]
    _hold_history()
    state["current"], state["new values"] = kept, kept.run.verification is not None
    state["refusal"], state["sms"] = state.pop("link refusal", None), state.pop("linked sms", None)
    if kept.choice is None:
        state.pop("watched", None)


def _name_of(choice: Choice) -> str:
    """The kernel and whatever differs from its defaults."""
    query = link.query_of(choice)
    pairs = ",".join(query[key] for key in ("params", "set") if key in query)
    parts = [Path(choice.kernel).name, pairs.replace(":", "=").replace(",", " ")]
    parts += [f"on {Path(choice.gpu).name}" if choice.gpu else "", "all SMs" * choice.full]
    return " ".join(filter(None, parts))


def _unused(name: str) -> str:
    taken = {kept.name for kept in history()}
    names = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(each for each in names if each not in taken)


def _offer(choice: Choice | None) -> None:
    st.session_state["offered"] = offered()[0] + 1, choice


def _ask(asked: _Asked) -> None:
    st.session_state["asked"] = asked
    st.session_state.pop("linked sms", None)
