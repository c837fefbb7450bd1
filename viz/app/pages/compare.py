"""Two runs side by side: a recording and its simulation, or any others."""

from dataclasses import dataclass, field

import streamlit as st

from warpsight.jobs.lookup import look_up
from warpsight.jobs.replay import replay
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.recordings import shipped_names, shipped_run
from warpsight.sim.analysis.compare.comparison import compare_runs
from warpsight.sim.analysis.compare.result import Comparison
from warpsight.sim.analysis.compare.text import TextTable, drift_sentence, tables
from warpsight.sim.analysis.wording import is_imported
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.viz.app import bars
from warpsight.viz.app.components.paired_timelines import paired_timelines
from warpsight.viz.app.session import current_run
from warpsight.viz.app.text import notice, origin_badge, tag
from warpsight.viz.player.paired_data import Pairing, paired_data, pairings
from warpsight.viz.start import started_with

OWN_SIMULATION = "A's own simulation"
RUNS_KEPT = 4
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
    offered = _recent_runs() | {name: name for name in shipped_names()}
    measured = [n for n, run in offered.items() if isinstance(run, str) or _is_measured(run)]
    left, right = st.columns(2)
    first = left.selectbox("Run A", list(offered), list(offered).index(measured[0]))
    second = right.selectbox("Run B", [OWN_SIMULATION, *offered])
    try:
        with st.spinner("Comparing", show_time=True):
            compared = _compare(offered[first], offered.get(second, second))
    except InputError as error:
        notice("error", str(error))
        return
    for column, run in zip((left, right), compared.runs, strict=True):
        origin = origin_badge(run.origin)
        params = tag("p", "ws-params", run.title[:LONGEST_TITLE])
        column.html(f'<div class="ws-title">{origin}{params}</div>')

    comparison = compared.comparison
    every, above = tables(comparison, MAX_SITES), 1 + bool(comparison.roles)
    for column, table in zip(st.columns(2), every[:above], strict=False):
        column.html(_as_html(table))
    if comparison.notes:  # not at the foot: the probes' cost changes how all of this reads
        st.html("".join(tag("p", "ws-quiet", note) for note in comparison.notes))
    _timelines(compared)
    for table in every[above:]:
        st.html(_as_html(table))


def _is_measured(run: Run) -> bool:
    return run.origin.kind != "simulated"


def _recent_runs() -> dict[str, Run | str]:
    """The sidebar's last few runs, the newest first, so that one can be held against another."""
    recent: dict[str, Run] = st.session_state.get("recent runs", {})
    if run := current_run():
        source = run.origin.method if is_imported(run) else run.origin.device
        name = f"{run.origin.kind}, {source}: {run.title}"
        recent = dict(list(({name: run} | recent | {name: run}).items())[:RUNS_KEPT])
    st.session_state["recent runs"] = recent
    return {**recent}


def _compare(first: Run | str, second: Run | str) -> _Compared:
    last = st.session_state.get("compared")
    if last and last.chosen == (first, second):
        return last
    ours = shipped_run(first) if isinstance(first, str) else first
    if second == OWN_SIMULATION:
        theirs = _simulation_of(ours)
    else:
        theirs = shipped_run(second) if isinstance(second, str) else second
    compared = _Compared((first, second), (ours, theirs), compare_runs(ours, theirs))
    st.session_state["compared"] = compared
    return compared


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
    firsts = [pairing.first for pairing in options]
    start = firsts.index(drift.block) if drift else 0
    left, right = st.columns([1, 4], vertical_alignment="center")
    pairing = left.selectbox("Show", options, start, label_visibility="collapsed")
    right.html(tag("p", "ws-quiet", drift_sentence(compared.comparison)))
    if pairing not in compared.packed:
        compared.packed = {pairing: paired_data(*compared.runs, pairing, drift)}
    paired_timelines(compared.packed[pairing])


def _as_html(table: TextTable) -> str:
    name, *figures = table.heading
    rows = ([bars.text(row[0]), *map(bars.number, row[1:])] for row in table.rows)
    return bars.table("ws-compared", [name, *(f">{heading}" for heading in figures)], rows)
