"""A guided path from a thread to FlashAttention. Each lesson ends in a real kernel's run."""

from typing import Any

import streamlit as st

from warpsight.sim.errors import InputError
from warpsight.sim.teaching.code_diff import listing
from warpsight.viz.app import address, bars, examples
from warpsight.viz.app.code_listing import code_html
from warpsight.viz.app.example_view import show_example
from warpsight.viz.app.lessons import markup
from warpsight.viz.app.lessons.course import LESSONS
from warpsight.viz.app.lessons.lesson import Control, Ending, Picture
from warpsight.viz.app.text import notice
from warpsight.viz.player.markup import tag

NAMES = {key: f"{number} {each.name}" for number, (key, each) in enumerate(LESSONS.items(), 1)}
MAX_MOVES = 100  # that are read from an address
INVITATION = "It does what the picture shows, with your settings, on a simulated GPU."
# It runs when a new lesson's text appears, since “Next” stands at the foot of the last one.
TO_TOP = "<script>document.querySelector('[data-testid=stMain]').scrollTo(0, 0)</script>"
FAREWELL = (
    "That was the last lesson. Go on with the pages at the top: “GEMM ladder” builds a fast GEMM "
    "from these ideas in nine steps, and “Online softmax” looks inside FlashAttention."
)


def page() -> None:
    examples.load_styles()
    with st.container(key="contents"):
        hidden: dict[str, Any] = {"required": True, "label_visibility": "collapsed"}
        key = address.bound("lesson", st.pills, "Lesson", NAMES, format_func=NAMES.get, **hidden)
    lesson = LESSONS[key]
    with st.container(key=f"lesson-{key}"):
        opening = examples.title_html(lesson.title) + markup.text_html(lesson.text, lesson.exercise)
        st.html(opening + TO_TOP, unsafe_allow_javascript=True)
        settings = _read_controls(key, lesson.controls)
        moves = {"moves": address.text(f"{key}.moves")[:MAX_MOVES]} if lesson.is_played else {}
        picture = lesson.picture(**settings, **moves)
        if lesson.is_played:
            _show_moves(key, picture)
        examples.show_drawing(picture.drawing)
        st.html(figures := markup.figures_html(lesson, picture))
        st.html(answer := markup.answer_html(lesson.answer))
        chosen = "; ".join(f"{c.label}: {c.options[settings[c.name]]}" for c in lesson.controls)
        shown = opening + tag("p", "ws-quiet", chosen) + picture.drawing.html() + figures
        _end_in(lesson.ending(**settings), lesson.watch, f"{key}.simulate", shown + answer)
    if following := list(LESSONS)[list(LESSONS).index(key) + 1 :]:
        label = f"Next: {LESSONS[following[0]].title}"
        st.button(label, on_click=address.put, args=("lesson", following[0]), type="primary")
    else:
        notice("note", FAREWELL)


def _read_controls(key: str, controls: tuple[Control, ...]) -> dict[str, Any]:
    settings = {}
    with st.container(key="controls", horizontal=True, gap="medium"):
        for name, label, options, default, is_slider in controls:
            widget, more = (
                (st.select_slider, {}) if is_slider else (st.segmented_control, {"required": True})
            )
            settings[name] = address.bound(
                f"{key}.{name}", widget, label, options, default, format_func=options.get, **more
            )
    return settings


def _show_moves(key: str, picture: Picture) -> None:
    with st.container(key="moves", horizontal=True, vertical_alignment="center"):
        for label, moves in picture.moves:
            args = f"{key}.moves", moves or None
            st.button(label, on_click=address.put, args=args, disabled=moves is None)
        notice("error" if picture.went_wrong else "note", picture.told)


def _end_in(ending: Ending, watch: str, toggle: str, shown: str) -> None:
    """A build takes seconds, so it waits to be asked for and the controls stay quick.

    `shown` is the HTML of the lesson so far, for a saved page.
    """
    heading = bars.heading(f"In a real kernel: {ending.example.kernel}", INVITATION)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(heading, width="content")
        if not address.bound(toggle, st.toggle, "Simulate it"):
            return
    try:
        with st.container(), st.spinner(examples.building(ending.example.kernel), show_time=True):
            runs = {
                each.label: examples.example_run(each.kernel, each.params, ending.manner)
                for each in filter(None, (ending.example, ending.contrast))
            }
            run = runs[ending.example.label]
            evidence = markup.evidence_html(ending, runs)
    except InputError as error:
        notice("error", str(error))
        return
    st.html(evidence)
    shown += heading + evidence
    if ending.draw:
        examples.show_drawing(drawing := ending.draw(run))
        shown += drawing.html()
    st.html(watch := tag("p", "ws-idea", watch))
    show_example(run, shown + watch, ending.place)
    with st.expander("The kernel's code"):
        st.html(code_html([listing(run)]))
