"""One picture that transforms from beat to beat.

A scene draws its picture from a frozen dataclass of numbers, its dials. Each beat turns some of
them, and starts where the beat before it ended, so nothing on screen ever jumps.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from warpsight.scenes.lettering import inside
from warpsight.scenes.shapes import NORMAL, PANEL, Area, Box, Shape, between, mix
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard

Move = Mapping[str, float]  # the dials to turn, and how far
MOVE_SECONDS = 1.5  # the least for each


class Reel:
    def __init__(self, draw: Callable[[Any], list[Shape]], dials: Any) -> None:
        self.draw, self.dials = draw, dials
        self.chapters: list[Chapter] = []

    def chapter(self, title: str, source: Source) -> None:
        self.chapters.append(Chapter(title, []))
        self.source = source

    def beat(
        self, caption: str, *moves: Move, defines: tuple[str, ...] = (), poster: bool = False
    ) -> None:
        """The moves come one after another, and share the time that the caption takes."""
        stops = [self.dials]
        for move in moves:
            stops.append(replace(stops[-1], **move))
        self.dials = stops[-1]

        def picture(progress: float) -> list[Shape]:
            number = min(int(progress * len(moves)), len(moves) - 1)
            start, share = stops[number], progress * len(moves) - number
            turned = {n: between(getattr(start, n), end, share) for n, end in moves[number].items()}
            return self.draw(replace(start, **turned))

        seconds = MOVE_SECONDS * len(moves)
        beat = Beat(caption, picture, self.source, seconds, poster=poster, defines=defines)
        self.chapters[-1].beats.append(beat)

    def storyboard(self) -> Storyboard:
        return Storyboard(self.chapters)


def unit(area: Area, name: str, colour: str) -> list[Shape]:
    """A piece of hardware, with its name at the top."""
    title = Area(area.x + 4, area.y + 6, area.width - 8, 32)
    return [
        Box(area, mix(PANEL, colour, 0.12), colour),
        *inside(name, title, NORMAL, colour, style="bold"),
    ]


def square(centre: tuple[float, float], side: float) -> Area:
    return Area(centre[0] - side / 2, centre[1] - side / 2, side, side)
