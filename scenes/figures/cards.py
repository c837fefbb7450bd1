"""The question that opens a video, the conclusion that ends it, and listings of source."""

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from warpsight.scenes.lettering import balanced, block, inside, shortened
from warpsight.scenes.motion import faded, moved, part
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    BOTTOM,
    INK,
    LARGE,
    LEFT,
    PANEL,
    QUIET,
    RIGHT,
    SMALL,
    TMA,
    TOP,
    Area,
    Box,
    Label,
    Shape,
    dot,
    during,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Picture, Source, still
from warpsight.sim.analysis.reports.text import printable

QUESTION, POINT, CODE = 44, 38, 20  # sizes of text
ROOM = Area(LEFT, TOP, RIGHT - LEFT, BOTTOM - TOP)
BACK, POINTS = ROOM.part(0.19, 0, 0.81, 0.62), Area(110, 436, RIGHT - 110, 270)
CODE_LINE, MAX_LINES = 31, 12


def question(title: str, text: str, source: Source) -> Chapter:
    area = Area(LEFT, 170, RIGHT - LEFT, 400)
    lines = balanced(text, area.width, QUESTION, "bold")
    picture = still(block(lines, area, QUESTION, style="bold"))
    return Chapter(title, [Beat(text, picture, source, captioned=False)])


def summing_up(say: Script, points: list[str], picture: Picture, source: Source) -> Chapter:
    """The picture steps back and plays on, while the points come one at a time, and stay."""
    shown: list[list[Shape]] = []
    for text, area in zip(points, POINTS.cells(max(len(points), 3), 1), strict=False):
        lines = block(balanced(text, area.width, LARGE), area, LARGE, anchor="left")
        assert isinstance(lines[0], Label)
        shown.append([dot((area.x - 28, lines[0].y), 7, TMA), *lines])

    def draw(number: int, progress: float) -> list[Shape]:
        back, shapes = part(number + progress, 0, 0.15), picture((number + progress) / len(points))
        labels = faded((each for each in shapes if isinstance(each, Label)), 1 - 4 * back)
        drawing = [each for each in shapes if not isinstance(each, Label)]
        return [
            *moved(drawing + labels, ROOM, ROOM.towards(BACK, back)),
            *(shape for point in shown[:number] for shape in point),
            *faded(shown[number], during(progress, 0.15, 0.22) if number == 0 else 1),
        ]

    beats = [
        Beat(text, partial(draw, number), source, 4, captioned=False)
        for number, text in enumerate(points)
    ]
    return Chapter(say("conclusion"), beats)


def conclusion(points: list[str], source: Source) -> Chapter:
    """The points come one at a time, and stay."""
    shapes: list[Shape] = []
    beats = []
    for text, area in zip(
        points, Area(200, 140, RIGHT - 200, 510).cells(len(points), 1), strict=True
    ):
        lines = block(balanced(text, area.width, POINT), area, POINT, anchor="left")
        assert isinstance(lines[0], Label)
        shapes = [*shapes, dot((area.x - 36, lines[0].y), 8, TMA), *lines]
        beats.append(Beat(text, still(shapes), source, captioned=False))
    return Chapter("Conclusion", beats)


class Code(NamedTuple):
    margin: str  # a line's number, or its sign in a diff
    text: str
    colour: str | None = None  # to mark it with


def listing(heading: str, file: str, lines: Sequence[Code]) -> list[Shape]:
    lines = lines[:MAX_LINES]
    panel = Area(LEFT, TOP + 76, RIGHT - LEFT, CODE_LINE * len(lines) + 60)
    shapes = inside(heading, Area(LEFT, TOP, panel.width, 68), LARGE, anchor="left")
    if lines:
        name = Area(LEFT + 20, panel.y + 10, 800, 30)
        shapes += [Box(panel, PANEL), *inside(file, name, SMALL, QUIET, "left")]
    texts = textwrap.dedent(printable("\n".join(line.text.expandtabs(4) for line in lines)))
    for row, ((margin, _, colour), text) in enumerate(zip(lines, texts.split("\n"), strict=False)):
        area = Area(LEFT + 8, panel.y + 48 + row * CODE_LINE, panel.width - 16, CODE_LINE)
        y, ink = area.centre[1], INK if colour else QUIET
        if colour:
            shapes.append(Box(area.inset(1), mix(PANEL, colour, 0.25), colour, 4))
        shapes += [
            Label(margin, LEFT + 70, y, CODE, ink, "right"),
            Label(shortened(text, 1070, CODE, "code"), LEFT + 94, y, CODE, ink, style="code"),
        ]
    return shapes
