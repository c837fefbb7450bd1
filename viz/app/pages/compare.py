"""Two runs side by side: a recording and its simulation, or any others."""

from dataclasses import dataclass, field

import streamlit as st

from warpsight.jobs.lookup import look_up
from warpsight.jobs.replay import replay
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.recordings import shipped_names, shipped_run
from warpsight.sim.analysis.compare.changes import changes_between
from warpsight.sim.analysis.compare.comparison import compare_runs
from warpsight.sim.analysis.compare.result import Comparison
from warpsight.sim.analysis.compare.text import (
    changes_table,
    drift_sentence,
    outcome_sentence,
    totals_table,
    waiting_tables,
)
from warpsight.sim.analysis.wording import microseconds
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.viz.app import address, bars, session
from warpsight.viz.app.before_after import breakdown_html, diff_html, table_html
from warpsight.viz.app.components.paired_timelines import paired_timelines
from warpsight.viz.app.session import Kept
from warpsight.viz.app.text import naming_controls, notice, origin_badge, tag
from warpsight.viz.player.paired_data import Pairing, paired_data, pairings
from warpsight.viz.start import started_with

OWN_SIMULATION = "A's own simulation"
FIRST_VISIT = (
    "This tab has one run so far. Change a parameter, save an edit or open another run, and this "
    "page holds the new run against the one before. Until then, here is a recording."
)
LOST = (
    "This address compared the run {}, which this tab does not have. Simulate it or open it in the "
    "sidebar. Until then, another run takes its place."
)
NO_CHANGE = "The parameters are the same, and so is the source, as far as both runs hold it."
MAX_SITES = 12
LONGEST_TITLE = 160  # a mangled C++ name can fill a screen


@dataclass
class _Compared:
    """Kept between reruns, because every widget causes one and a simulation takes seconds."""

    chosen: tuple[Run | str, Run | str]
    runs: tuple[Run, Run]
    comparison: Comparison
    packed: dict[Pairing, bytes] = field(default_factory=dict)


def page() -> None:
    bars.load_styles()
    history = session.history()
    offered: dict[str, Run | str] = {kept.name: kept.run for kept in history}
    offered |= {name: name for name in shipped_names() if name not in offered}
    _follow_newest(history)
    a, b = _suggested(history)
    for key in "ab":
        if lost := address.not_offered(key, [OWN_SIMULATION, *offered]):
            notice("warning", LOST.format(lost))
    left, right = st.columns(2)

    def label(name: str) -> str:
        run = offered.get(name)
        return f"{name}{_outcome(run)}" if isinstance(run, Run) else name

    first = address.bound("a", left.selectbox, "Run A", offered, a, format_func=label)
    options = [OWN_SIMULATION, *offered]
    second = address.bound("b", right.selectbox, "Run B", options, b, format_func=label)
    chosen = offered[first], offered.get(second, second)
    try:
        with st.spinner("Comparing", show_time=True):
            compared = _compare(*chosen)
    except InputError as error:
        notice("error", str(error))
        # The edit that broke a kernel is just what its author wants to see.
        before, after = chosen
        if isinstance(before, Run) and isinstance(after, Run):
            _diff(changes_between(before, after).diff)
        return
    for column, run in zip((left, right), compared.runs, strict=True):
        origin = origin_badge(run.origin)
        params = tag("p", "ws-params", run.title[:LONGEST_TITLE])
        column.html(f'<div class="ws-title">{origin}{params}</div>')
    if len(history) < 2 and not any(kept.name in (first, second) for kept in history):
        st.html(tag("p", "ws-quiet", FIRST_VISIT))
    _results(compared)


def _results(compared: _Compared) -> None:
    comparison = compared.comparison
    roles, *sites = waiting_tables(comparison, MAX_SITES)
    totals = table_html(totals_table(comparison))
    if sentence := outcome_sentence(comparison):
        st.html(f'<div class="ws-verdict">{tag("p", "", sentence)}</div>')
    if not comparison.tests_the_model or comparison.changes.params or comparison.changes.diff:
        _what_changed(comparison)
    left, right = st.columns([2, 3] if comparison.breakdown else 2)
    left.html(totals)
    if comparison.breakdown:
        right.html(breakdown_html(comparison))
    if roles.rows:
        (left if comparison.breakdown else right).html(table_html(roles))
    if comparison.notes:  # not at the foot: the probes' cost changes how all of this reads
        st.html("".join(tag("p", "ws-quiet", naming_controls(n)) for n in comparison.notes))
    _timelines(compared)
    for table in sites:
        if table.rows:
            st.html(table_html(table))


def _what_changed(comparison: Comparison) -> None:
    table, diff = changes_table(comparison), comparison.changes.diff
    if not (table.rows or diff):
        st.html(tag("p", "ws-quiet", NO_CHANGE))
    elif table.rows:
        left, right = st.columns([2, 3])
        left.html(table_html(table))
        with right:
            _diff(diff)
    else:
        _diff(diff)


def _diff(diff: str) -> None:
    if diff:
        st.html(diff_html(diff))


def _outcome(run: Run) -> str:
    """Edits of one kernel have nearly the same name, and this tells them apart."""
    if run.failed:
        return " · has a fault"
    return f" · {microseconds(run)} {run.origin.kind}" if run.time_us else ""


def _is_measured(run: Run) -> bool:
    return run.origin.kind != "simulated"


def _suggested(history: list[Kept]) -> tuple[str, str]:
    """The newest run against the one before it, or a new recording against its simulation."""
    if history:
        newest, *older = history
        sound = [kept for kept in older if not kept.run.failed]
        alike = [kept for kept in sound if kept.run.kernel == newest.run.kernel]
        if _is_measured(newest.run) and not alike:
            return newest.name, OWN_SIMULATION
        if sound:
            return (alike or sound)[0].name, newest.name
    return shipped_names()[0], OWN_SIMULATION


def _follow_newest(history: list[Kept]) -> None:
    """A new run takes B's place. A stays if the user chose a run of the same kernel for it."""
    state, newest = st.session_state, next(iter(history), None)
    if newest and state.setdefault("newest compared", newest) is not newest:
        state["newest compared"] = newest
        baselines = [kept.name for kept in history[1:] if kept.run.kernel == newest.run.kernel]
        address.put("a", address.value("a", baselines, None))
        address.put("b", None)


def _compare(first: Run | str, second: Run | str) -> _Compared:
    last = st.session_state.get("compared")
    if last and last.chosen == (first, second):
        return last
    ours = shipped_run(first) if isinstance(first, str) else first
    if second == OWN_SIMULATION:
        theirs = _shipped_simulation(first) if isinstance(first, str) else _simulation_of(ours)
    else:
        theirs = shipped_run(second) if isinstance(second, str) else second
    compared = _Compared((first, second), (ours, theirs), compare_runs(ours, theirs))
    st.session_state["compared"] = compared
    return compared


@st.cache_resource(max_entries=4, show_spinner=False)
def _shipped_simulation(name: str) -> Run:
    """Every new tab starts on the same one."""
    return _simulation_of(shipped_run(name))


def _simulation_of(run: Run) -> Run:
    """Outside the catalogue, only the kernel that the command line named may be built."""
    if run.kernel in CATALOGUE or not _is_measured(run):
        return replay(run)
    named = started_with().choice
    if named and look_up(named.kernel, named.params).name == run.kernel:
        return replay(run, named.kernel)
    raise InputError(
        "This run's kernel is not in the catalogue, and a file cannot name code to run. Simulate "
        "the kernel in the sidebar and choose that as run B, or choose any other run."
    )


def _timelines(compared: _Compared) -> None:
    drift, options = compared.comparison.drift, pairings(*compared.runs)
    if not options:
        return
    start = next((each for each in options if drift and each.first == drift.block), None)
    left, right = st.columns([1, 4], vertical_alignment="center")
    pairing = address.bound(
        "cta", left.selectbox, "Show", options, start, label_visibility="collapsed"
    )
    right.html(tag("p", "ws-quiet", drift_sentence(compared.comparison)))
    if pairing not in compared.packed:
        compared.packed = {pairing: paired_data(*compared.runs, pairing, drift)}
    paired_timelines(compared.packed[pairing])
