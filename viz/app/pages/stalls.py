"""Why the run is slow, or why it stuck."""

from collections.abc import Iterator

import streamlit as st

from warpsight.jobs.what_if import MAX_LINES
from warpsight.sim.analysis.deadlock import WaitGraph, wait_graph
from warpsight.sim.analysis.reports.resources import (
    memory_sentence,
    occupancy_sentence,
    roofline_sentence,
)
from warpsight.sim.analysis.reports.text import LONGER_THAN_WAIT, spread_sentence
from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.accesses import WastefulLine, wasteful_lines
from warpsight.sim.analysis.stalls.breakdown import Breakdown
from warpsight.sim.analysis.stalls.diagnosis import Diagnosis, diagnose
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.stalls.roofline import roofline
from warpsight.sim.analysis.time_use import CAUSES
from warpsight.sim.analysis.timeline import places, role_name
from warpsight.sim.analysis.wording import cycles_figure, time_unit
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE
from warpsight.viz.app import advice, bars
from warpsight.viz.app.components.timeline import timeline
from warpsight.viz.app.headline import findings, headline, notes
from warpsight.viz.app.roofline_chart import roofline_chart
from warpsight.viz.app.session import current_choice, current_run
from warpsight.viz.app.source_listing import source_listings
from warpsight.viz.app.text import tag
from warpsight.viz.palette import colour_of_reason
from warpsight.viz.player.spotlight import Spotlight, on_critical_path, on_deadlock

MAX_STALLS = 8


def page() -> None:
    run = current_run()
    if run is None:
        return
    bars.load_styles()
    headline(run)
    findings(run, "error")
    if not run.failed:
        _why_slow(run, diagnose(run))
    elif (graph := wait_graph(run)).waits:
        _why_stuck(run, graph)
    notes(run)


def _why_slow(run: Run, diagnosis: Diagnosis) -> None:
    if sentences := verdict(run, diagnosis):
        opening, *rest = sentences  # a run of `verify` has only the first
        items = "".join(tag("li", "", loss) for loss in rest[:-1])
        last = tag("p", "ws-step", _with_gain(run, rest[-1])) if rest else ""
        st.html(f'<div class="ws-verdict">{tag("p", "", opening)}<ul>{items}</ul>{last}</div>')
    place_of_lines = st.container()
    _time_and_waits(run, diagnosis)
    with place_of_lines:  # last, because its gains take a moment to simulate
        _wasteful_lines(run)


def _with_gain(run: Run, step: str) -> str:
    if not (choice := current_choice()):
        return step
    if (asked := advice.behind(run, choice)) and asked.choice == choice:
        return f"Next step: {asked.advice.step}"
    return f"{step} The What if page simulates changes, and says what each would gain."


def _wasteful_lines(run: Run) -> None:
    if not (lines := wasteful_lines(run)[:MAX_LINES]):
        return
    explanation = (
        "Counted from the lanes' real addresses, on the SMs followed. The gain is simulated as if "
        "that line alone were coalesced and had no bank conflicts."
    )
    st.html(bars.heading("Uncoalesced accesses and bank conflicts", explanation))
    place, choice = st.empty(), current_choice()

    def draw(gains: dict[WastefulLine | None, float | None]) -> None:
        headings = ["Line", "", "Fault", ">Takes", ">Needs", ">Waste", ">Gain if mended"]
        rows = (_line_row(run, line, gains.get(line)) for line in lines)
        place.html(bars.table("ws-wasteful", headings, rows))

    draw({})
    if choice:
        draw({answer.line: answer.speedup for answer in advice.mended_lines(run, choice)})


def _line_row(run: Run, line: WastefulLine, gain: float | None) -> list[str]:
    site, unit = line.sites[0], "sectors" if line.fault == "uncoalesced" else "passes"
    fault = line.fault + f", mostly in {line.tensor}" * bool(line.tensor)
    figures = f"{line.taken:,} {unit}", f"{line.needed:,}", f"{line.factor:.1f}×"
    return [
        bars.text(run.where(site)),
        bars.text(run.source_line(site), "ws-code"),
        bars.text(fault),
        *map(bars.number, (*figures, f"{gain:.2f}×" if gain else "")),
    ]


def _time_and_waits(run: Run, diagnosis: Diagnosis) -> None:
    if breakdown := diagnosis.breakdown:
        _breakdown_and_roofline(run, breakdown)
        explanation = "The chain of work that decided when the last SM finished, zoomed in."
        st.html(bars.heading("Critical path", explanation))
        _lit_timeline(run, on_critical_path(breakdown))
    if not diagnosis.stalls:
        return
    unit = f"{run.origin.kind} {time_unit(run)}"
    headings = ["Role", "Waits for", "Line", ">Waiting"]
    explanation = f"In {unit}. This run does not record what each wait cost."
    if breakdown:
        headings += [">Cost", "Root cause"]
        explanation = f"In {unit}. A wait costs time only where it is on the critical path."
        shown = diagnosis.stalls[:MAX_STALLS]
        explanation += f" {LONGER_THAN_WAIT}" * any((s.cost or 0) > s.wait.cycles for s in shown)
        explanation = f"{explanation} {spread_sentence(run, diagnosis)}".strip()
    rows = _stall_rows(run, diagnosis)
    st.html(bars.heading("Waits", explanation) + bars.table("ws-stalls", headings, rows))
    if listings := "".join(source_listings(run, diagnosis)):
        explanation = f"The {unit} that a warp waits at each line"
        if breakdown:
            explanation += ", what that wait costs, and the lost cycles whose root is the line"
        st.html(bars.heading("Source", f"{explanation}.") + listings)


def _breakdown_and_roofline(run: Run, breakdown: Breakdown) -> None:
    left, right = st.columns([6, 5], gap="large")
    parts = [part for part in breakdown.cycles.items() if round(breakdown.share(part[0]), 3)]
    parts.sort(key=lambda part: (part[0] != Reason.TENSOR_CORE, -part[1]))
    rows, so_far = [], 0.0
    for reason, cycles in parts:
        share = breakdown.share(reason)
        bar = bars.bar(so_far, so_far + share, colour_of_reason(reason))
        figures = bars.number(f"{share:.1%}"), bars.number(cycles_figure(run, cycles))
        rows.append([bars.text(reason.title), bar, *figures])
        so_far += share
    total = cycles_figure(run, run.cycles or 0)
    explanation = f"All {total} {run.origin.kind} cycles, averaged over the SMs."
    left.html(
        bars.heading("Where the time goes", explanation)
        + bars.table("ws-breakdown", ["", "", ">Share", ">Cycles"], rows)
    )
    for sentence in filter(None, (occupancy_sentence(run), memory_sentence(run))):
        title, _, facts = sentence.partition(": ")
        left.html(bars.heading(title, f"{run.origin.kind.capitalize()}: {facts}"))
    if found := roofline(run):
        place = roofline_sentence(run).removeprefix("Roofline: ")
        right.html(bars.heading("Roofline", f"{run.origin.kind.capitalize()}: {place}"))
        right.vega_lite_chart(spec=roofline_chart(found), width="stretch")


def _stall_rows(run: Run, diagnosis: Diagnosis) -> Iterator[list[str]]:
    for stall in diagnosis.stalls[:MAX_STALLS]:
        wait, root = stall.wait, stall.root
        what = CAUSES[wait.cause] + f" on {wait.barrier}" * bool(wait.barrier)
        row = [*map(bars.text, (stall.role, what, run.where(wait.site)))]
        row.append(bars.number(cycles_figure(run, wait.cycles)))
        if stall.cost is not None:
            row.append(bars.number(cycles_figure(run, stall.cost)))
        if root:
            where = f" at {run.where(root.site)}" * (root.site != NONE)
            row.append(bars.text(root.reason.title + where))
        elif stall.cost is not None:
            row.append(bars.text("harmless", "ws-faint"))
        yield row


def _why_stuck(run: Run, graph: WaitGraph) -> None:
    explanation = "The timeline up to the deadlock. The lit waits never end"
    if graph.cycle:
        explanation += ", and each arrow points to the warps that would have to end it"
    st.html(bars.heading("Where it stuck", f"{explanation}."))
    _lit_timeline(run, on_deadlock(run, graph))

    roles = [role_name(run, run.warps["role"][wait.warps[0]]) for wait in graph.waits]
    rows = []
    for role, wait in zip(roles, graph.waits, strict=True):
        what = "TMEM columns" if wait.barrier == NONE else run.barrier_name(wait.barrier)
        owed = ", ".join(f"{roles[h]} at {run.where(site)}" for h, site in wait.holders.items())
        cells = map(bars.text, (role, what, owed or "no warp", run.where(wait.site)))
        rows.append([*cells, bars.text(run.source_line(wait.site), "ws-code")])
    headings = ["Role", "Waits for", "Which would come from", "Line", ""]
    st.html(bars.table("ws-stuck", headings, rows))


def _lit_timeline(run: Run, spotlight: Spotlight) -> None:
    place = next(place for place in places(run) if spotlight.sm in place.sms)
    timeline(run, place, "stalls", spotlight)
