"""The conclusion that ends a video, notes, and listings of source."""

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
from warpsight.scenes.storyboard import Beat, Chapter, Picture, Source
from warpsight.sim.analysis.reports.text import printable

CODE = 20  # its size
ROOM = Area(LEFT, TOP, RIGHT - LEFT, BOTTOM - TOP)
BACK, POINTS = ROOM.part(0.19, 0, 0.81, 0.62), Area(110, 436, RIGHT - 110, 270)
CODE_LINE, MAX_LINES = 31, 12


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


class Code(NamedTuple):
    margin: str  # a line's number, or its sign in a diff
    text: str
    colour: str | None = None  # to mark it with


def typed(text: str, area: Area, progress: float) -> list[Shape]:
    """Text that appears letter by letter."""
    lines = [each for each in inside(text, area, 24, anchor="left") if isinstance(each, Label)]
    left, shapes = round(progress * sum(len(line.text) for line in lines)), list[Shape]()
    for line in lines:
        shapes += [line._replace(text=line.text[:left])] * (left > 0)
        left -= len(line.text)
    return shapes


def listing(file: str, lines: Sequence[Code], room: Area, progress: float) -> list[Shape]:
    """The marks are drawn over their lines one after another."""
    lines = lines[:MAX_LINES]
    panel = room._replace(height=CODE_LINE * len(lines) + 40)
    name = Area(panel.x + 20, panel.y + 4, 800, 30)
    shapes = [Box(panel, PANEL), *inside(file, name, SMALL, QUIET, "left")] if lines else []
    texts = textwrap.dedent(printable("\n".join(line.text.expandtabs(4) for line in lines)))
    marked = [row for row, line in enumerate(lines) if line.colour]
    for row, ((margin, _, colour), text) in enumerate(zip(lines, texts.split("\n"), strict=False)):
        area = Area(panel.x + 8, panel.y + 34 + row * CODE_LINE, panel.width - 16, CODE_LINE)
        y, ink = area.centre[1], INK if colour else QUIET
        if colour and (drawn := min(progress * len(marked) - marked.index(row), 1)) > 0:
            shapes.append(
                Box(area.inset(1).part(0, 0, drawn, 1), mix(PANEL, colour, 0.25), colour, 4)
            )
        shapes += [
            Label(margin, panel.x + 70, y, CODE, ink, "right"),
            Label(shortened(text, 1070, CODE, "code"), panel.x + 94, y, CODE, ink, style="code"),
        ]
    return shapes
