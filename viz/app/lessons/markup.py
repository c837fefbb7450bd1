"""A lesson's parts as HTML, for the app and for a saved page. teaching.css styles them."""

from collections.abc import Iterable, Mapping
from html import escape

from warpsight.sim.run import Run
from warpsight.viz.app import bars
from warpsight.viz.app.lessons.lesson import Ending, Lesson, Picture
from warpsight.viz.player.markup import figure_list, tag


def _paragraph(text: str) -> str:
    """Every second part between stars is a term that the text defines."""
    parts = (
        tag("dfn", "", each) if n % 2 else escape(each) for n, each in enumerate(text.split("*"))
    )
    return f"<p>{''.join(parts)}</p>"


def text_html(paragraphs: Iterable[str], exercise: str) -> str:
    task = f'<p class="ws-exercise"><b>Try it.</b> {escape(exercise)}</p>'
    return f'<div class="ws-lesson">{"".join(map(_paragraph, paragraphs))}{task}</div>'


def figures_html(lesson: Lesson, picture: Picture) -> str:
    figures = figure_list("ws-figures ws-results", dict(picture.figures))
    return figures + tag("p", "ws-quiet", f"Simplified: {lesson.simplified}")


def answer_html(answer: str) -> str:
    summary = tag("summary", "", "The answer to “Try it”")
    return f'<details class="ws-answer">{summary}{tag("p", "ws-idea", answer)}</details>'


def evidence_html(ending: Ending, runs: Mapping[str, Run]) -> str:
    """The picture's figures beside those of `runs`, which are by their labels."""
    columns = {"The picture says": ending.expected} if ending.expected else {}
    for number, (label, run) in enumerate(runs.items()):
        columns[f"{'And to compare' if number else 'Simulated'}: {label}"] = ending.evidence(run)
    names = list(columns.values())[-1]
    rows = (
        [bars.text(name), *(bars.number(c.get(name, "")) for c in columns.values())]
        for name in names
    )
    look = "ws-evidence" + " ws-expected" * bool(ending.expected)
    table = bars.table(look, ["", *(f">{name}" for name in columns)], rows)
    return f'<div class="ws-beside">{table}{tag("p", "", ending.look_for)}</div>'
