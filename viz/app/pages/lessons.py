"""A guided path over the fundamentals. Each lesson ends in a real kernel's run."""

import streamlit as st

from warpsight.sim.errors import InputError
from warpsight.viz.app import bars, examples
from warpsight.viz.app.example_view import show_example
from warpsight.viz.app.lessons import (
    banks,
    coalescing,
    fusion,
    latency,
    layouts,
    roofline,
    tiling,
    warps,
    waves,
)
from warpsight.viz.app.lessons.lesson import Ending
from warpsight.viz.app.text import notice, tag

_IN_ORDER = warps, latency, coalescing, banks, layouts, tiling, roofline, fusion, waves
LESSONS = {f"{n} {each.LESSON.name}": each.LESSON for n, each in enumerate(_IN_ORDER, 1)}


def page() -> None:
    examples.load_styles()
    names = list(LESSONS)
    st.session_state.setdefault("lesson", names[0])
    name = st.pills("Lesson", names, key="lesson", required=True, label_visibility="collapsed")
    assert name
    lesson = LESSONS[name]
    examples.opening(lesson.title, lesson.idea, "simulated")
    with st.container(key=f"lesson-{lesson.name}"):
        ending = lesson.show()
        st.html(tag("p", "ws-quiet", f"Simplified: {lesson.simplified}"))
        _end_in(ending, lesson.name)
    if following := names[names.index(name) + 1 :]:
        st.button(f"Next: {LESSONS[following[0]].title}", on_click=_turn_to, args=(following[0],))


def _turn_to(name: str) -> None:
    st.session_state["lesson"] = name


def _end_in(ending: Ending, lesson: str) -> None:
    """A build takes seconds, so it waits to be asked for and the controls stay quick."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(bars.heading(f"In a real kernel: {ending.kernel}", ending.look_for))
        if not st.toggle("Simulate it", key=f"simulate {lesson}"):
            return
    try:
        with st.spinner(examples.building(ending.kernel), show_time=True):
            run = examples.example_run(ending.kernel, **ending.params)
    except InputError as error:
        notice("error", str(error))
    else:
        show_example(run, ending.evidence(run), "lesson-run")
