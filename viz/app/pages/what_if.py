"""What would help: the same simulation with one thing changed, ranked by the gain."""

from collections.abc import Iterator

import streamlit as st

from warpsight.jobs.what_if import Answer, ask_what_if
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.viz.app import bars
from warpsight.viz.app.headline import findings, headline, notes
from warpsight.viz.app.session import current_choice, current_run
from warpsight.viz.app.text import notice, tag
from warpsight.viz.start import Choice

NOISE = 0.005  # a change of less than this is shown as none
SECTIONS = {
    "kernel": ("Change the kernel", "Its own stages and tiles, where they fit the SM."),
    "hardware": ("Change the hardware", "What gains here is what holds the kernel back."),
}
HEADINGS = ["Change", "", ">Speed-up", ">µs", ">Cycles", ">Tensor use", "Then bound by"]


def page() -> None:
    run, choice = current_run(), current_choice()
    if run is None:
        return
    bars.load_styles()
    headline(run)
    findings(run, "error")
    if run.failed:
        notice("note", "This kernel has a fault, so it has no time to improve on.")
    elif choice is None:
        notice("note", "A run from a file cannot be changed. Simulate its kernel in the sidebar.")
    elif answers := _answers(run, choice):
        _show(run, answers)
    notes(run)


def _answers(run: Run, choice: Choice) -> list[Answer] | None:
    """They may need builds, so they wait for a click, and are then kept with their run."""
    asked, answers = st.session_state.get("what if", (None, None))
    if asked is run:
        return answers
    place = st.empty()
    with place.container():
        explanation = (
            "Simulates the kernel again with one thing changed: its stages and tiles, and the "
            "GPU's latency, bandwidth and rates. A new kernel parameter needs a build, once."
        )
        st.html(bars.heading("What would help?", explanation))
        if not st.button("Try each change", type="primary"):
            return None

    def count(done: int, total: int) -> None:
        place.progress(done / total, f"Simulated {done} of {total} changes")

    try:
        answers = ask_what_if(choice.kernel, run, choice.full, count)
    except InputError as error:
        notice("error", str(error))
        return None
    st.session_state["what if"] = run, answers
    place.empty()
    return answers


def _show(run: Run, answers: list[Answer]) -> None:
    gains = [answer.speedup - 1 for answer in answers if answer.speedup]
    scale = min(0, *gains), max(0.1, *gains)  # one for both tables, so that their bars compare
    groups = {of: [a for a in answers if a.change.of == of] for of in SECTIONS}
    advice = " ".join(_advice(of, group) for of, group in groups.items())
    st.html(f'<div class="ws-verdict">{tag("p", "", advice)}</div>')
    for of, (title, explanation) in SECTIONS.items():
        if groups[of]:
            table = bars.table("ws-what-if", HEADINGS, _rows(groups[of], *scale))
            st.html(bars.heading(title, f"{explanation} All {run.origin.kind}.") + table)


def _advice(of: str, answers: list[Answer]) -> str:
    if not answers:
        return "The kernel has no parameter for its stages or tiles."
    if (gain := (answers[0].speedup or 0) - 1) < NOISE:
        return f"No change to the {of} helps."
    return f"The best change to the {of} is {answers[0].change.name}, {gain:.1%} faster."


def _rows(answers: list[Answer], low: float, high: float) -> Iterator[list[str]]:
    for answer in answers:
        name, outcome = bars.text(answer.change.name), answer.outcome
        if answer.speedup is None:
            yield [name, bars.text(outcome.error or "", "ws-faint", len(HEADINGS) - 1)]
            continue
        gain = answer.speedup - 1
        ends = sorted((edge - low) / (high - low) for edge in (0, gain))
        figures = (
            f"{answer.speedup:.2f}×",
            f"{outcome.time_us:,.2f}",
            f"{outcome.cycles:,}",
            f"{outcome.tensor_utilization:.1%}",
        )
        bar = bars.bar(ends[0], ends[1], "waiting" if gain < -NOISE else "sync")
        yield [name, bar, *map(bars.number, figures), bars.text(outcome.bottleneck or "")]
