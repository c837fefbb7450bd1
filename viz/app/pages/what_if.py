"""What would help: the same simulation with things changed, ranked by the gain."""

from functools import partial

import streamlit as st

from warpsight.jobs.what_if import Answer
from warpsight.sim.analysis.wording import microseconds, rounded, three_digits
from warpsight.sim.run import Run
from warpsight.viz.app import address, advice, bars, session
from warpsight.viz.app.advice import Asked
from warpsight.viz.app.headline import findings, headline, notes
from warpsight.viz.app.text import naming_controls, notice, tag
from warpsight.viz.start import Choice

NOISE = 0.005  # a change of less than this is shown as none
SECTIONS = {
    "kernel": ("Change the kernel", "Its parameters and constants, alone and together."),
    "line": ("Mend a line", "As if it were coalesced and had no bank conflicts."),
    "shape": ("Change the shape", "These fill the last wave. The speed-up is in FLOPs a second."),
    "hardware": ("Change the hardware", "What gains here is what holds the kernel back."),
}
HEADINGS = ["Change", "", ">Speed-up", ">µs", ">Cycles", ">Tensor use", "Then bound by"]
BUTTON_WIDTH = 84


def page() -> None:
    run, choice = session.current_run(), session.current_choice()
    if run is None:
        return
    bars.load_styles()
    headline(run)
    findings(run, "error")
    if choice is None:
        notice("note", "A run from a file cannot be changed. Simulate its kernel in the sidebar.")
    elif asked := advice.behind(run, choice):
        _show(asked, run, choice)
    elif run.failed:
        notice("note", "This kernel has a fault. Mend that first.")
    else:
        explanation = (
            "Simulates the kernel again with other stages, tiles and constants, with its wasteful "
            "lines mended, and on faster GPUs. It takes some seconds."
        )
        st.html(bars.heading("What would help?", explanation))
        if address.bound_button("try", "Try each change", type="primary"):
            advice.ask(run, choice)
    notes(run)


def _show(asked: Asked, run: Run, choice: Choice) -> None:
    found = asked.advice
    if choice != asked.choice:
        notice(
            "note",
            f"A change is applied. The tables still compare with {asked.run.title}, which took "
            f"{microseconds(asked.run)}.",
        )
        with st.container(horizontal=True):
            again = st.button("Try each change from here", type="primary", disabled=run.failed)
            st.button("Undo", on_click=partial(session.apply, to=asked.choice))
        if again:
            advice.ask(run, choice)
    remarks = "".join(tag("li", "", naming_controls(note)) for note in found.notes)
    step = tag("p", "", f"Next step: {found.step}")
    st.html(f'<div class="ws-verdict">{step}<ul>{remarks}</ul></div>')
    if found.diff:
        st.code(found.diff, "diff")

    gains = [answer.speedup - 1 for answer in found.answers if answer.speedup]
    scale = min(0, *gains), max(0.1, *gains)  # one for all tables, so that their bars compare
    for of, (title, explanation) in SECTIONS.items():
        if not (answers := found.of(of)):
            continue
        st.html(bars.heading(title, f"{explanation} All {asked.run.origin.kind}."))
        with st.container(gap=None):
            for number, answer in enumerate(answers):
                # Each row is a table of its own, because a button cannot stand inside HTML.
                row = st.container(horizontal=True, wrap=False, vertical_alignment="bottom")
                style = "ws-what-if" + " ws-continued" * bool(number)
                row.container().html(bars.table(style, HEADINGS, [_cells(answer, *scale)]))
                with row.container(width=BUTTON_WIDTH):
                    _button(asked, answer, choice)


def _button(asked: Asked, answer: Answer, choice: Choice) -> None:
    if not (answer.speedup and answer.values):
        st.html("<span></span>")  # an empty container would take no width
        return
    is_applied = choice == asked.choice_of(answer)
    st.button(
        "Applied" if is_applied else "Apply",
        key=f"apply {answer.name}",
        type="primary" if answer is asked.advice.best else "secondary",
        disabled=is_applied,
        width="stretch",
        on_click=partial(session.apply, to=asked.choice_of(answer)),
    )


def _cells(answer: Answer, low: float, high: float) -> list[str]:
    name, outcome = bars.text(answer.name), answer.outcome
    if answer.speedup is None:
        return [name, bars.text(outcome.error or "", "ws-faint", len(HEADINGS) - 1)]
    gain = answer.speedup - 1
    ends = sorted((edge - low) / (high - low) for edge in (0, gain))
    figures = (
        f"{answer.speedup:.2f}×",
        three_digits(outcome.time_us or 0),
        rounded(outcome.cycles or 0),
        f"{outcome.tensor_utilization:.1%}",
    )
    bar = bars.bar(ends[0], ends[1], "waiting" if gain < -NOISE else "sync")
    return [name, bar, *map(bars.number, figures), bars.text(outcome.bottleneck or "")]
