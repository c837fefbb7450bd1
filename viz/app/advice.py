"""A tab's what-if answers. They take seconds, so they are kept, even once a change is applied."""

from dataclasses import dataclass

import streamlit as st
from msgspec.structs import replace

from warpsight.jobs.trials import Trials
from warpsight.jobs.what_if import Advice, Answer, ask_what_if, try_mending
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.viz.app.text import notice
from warpsight.viz.start import Choice

MAX_KEPT = 8


@dataclass(frozen=True)
class Asked:
    run: Run
    choice: Choice
    advice: Advice

    def choice_of(self, answer: Answer) -> Choice:
        """With that one row applied."""
        if answer.of == "hardware":
            return replace(self.choice, settings={**self.choice.settings, **answer.values})
        return replace(self.choice, params={**self.choice.params, **answer.values})


def behind(run: Run, choice: Choice) -> Asked | None:
    """The latest answers about this run, or about the one that it is a change of."""
    for asked in st.session_state.get("advice", []):
        choices = asked.choice, *map(asked.choice_of, asked.advice.answers)
        files = run.sources.keys() & asked.run.sources.keys()
        if choice in choices and all(run.sources[f] == asked.run.sources[f] for f in files):
            return asked
    return None


def ask(run: Run, choice: Choice) -> None:
    """Draws a progress bar, and then the page again."""
    place = st.progress(0.0, "Building the variants")

    def count(done: int, total: int) -> None:
        place.progress(done / total, f"Tried {done} of {total} so far")

    try:
        asked = Asked(run, choice, ask_what_if(choice.kernel, run, choice.full, count))
    except InputError as error:
        place.empty()
        notice("error", str(error))
        return
    st.session_state["advice"] = [asked, *st.session_state.get("advice", [])][:MAX_KEPT]
    st.rerun()


def mended_lines(run: Run, choice: Choice) -> list[Answer]:
    """These need no build, so they do not wait for a click."""
    of, answers = st.session_state.get("mended lines", (None, []))
    if of is not run:
        with st.spinner("Simulating each line as if it were mended"):
            answers = try_mending(Trials(choice.kernel, run, choice.full, lambda *_: None))
        st.session_state["mended lines"] = run, answers
    return answers
