"""A video as data: chapters of beats, each with one caption and one picture. No manim is needed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from warpsight.scenes.lettering import (
    LEADING,
    balanced,
    block,
    extent,
    inside,
    letters,
    one_line,
    shortened,
)
from warpsight.scenes.shapes import (
    LARGE,
    LEFT,
    QUIET,
    RIGHT,
    SMALL,
    USUAL_LOOK,
    Area,
    Frame,
    Label,
    Line,
    Look,
    Shape,
    during,
)
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import Table

LETTERS_A_SECOND = 16  # that a class can read, while it also looks at the picture
FADE, LOOK = 0.4, 0.8  # seconds: from one beat to the next, and after a picture comes to rest
TICKS = 5  # in a second. Beats last whole ticks, which are whole frames at 15, 30 and 60 a second
CAPTION = Area(LEFT, 628, RIGHT - LEFT, 80)
CAPTION_SIZES = (LARGE, 24, 20)  # the first at which it fits

Picture = Callable[[float], list[Shape]]  # of the progress of its motion, from 0 to 1


class Source(NamedTuple):
    """What the heading says of a picture's numbers."""

    origin: str  # starts with simulated, measured or published
    subject: str
    caveat: str = ""  # how the picture simplifies

    @classmethod
    def of(cls, run: Run, caveat: str = "") -> "Source":
        return cls(str(run.origin), run.title, caveat)


class Sound(NamedTuple):
    samples: Table  # of 16 bits
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


@dataclass(frozen=True)
class Beat:
    caption: str
    picture: Picture
    source: Source
    motion: float = 0  # the least seconds that the picture needs to move; 0 if it does not
    study: float = 0  # more seconds, for a picture that has to be read
    captioned: bool = True  # False if the picture spells the caption out itself
    poster: bool = False  # the picture that stands for the whole video
    defines: tuple[str, ...] = ()  # the glossary's terms that its caption explains
    speech: Sound | None = None  # the caption, as a narrator says it

    @property
    def seconds(self) -> float:
        spoken = self.speech.seconds - FADE if self.speech else 0
        needed = max(letters(self.caption) / LETTERS_A_SECOND, spoken, self.motion)
        return math.ceil((FADE + needed + LOOK + self.study) * TICKS) / TICKS

    @property
    def moving(self) -> float:
        """The motion stretches over the time that the words take, in any language or voice."""
        return self.seconds - FADE - LOOK - self.study if self.motion else 0


class Chapter(NamedTuple):
    title: str
    beats: list[Beat]


@dataclass(frozen=True)
class Shot:
    """A beat in its place. It fades in, moves, and then holds still until `end`."""

    chapter: str
    beat: Beat
    start: float
    before: "Shot | None"

    @property
    def end(self) -> float:
        return round(self.start + self.beat.seconds, 3)

    @cached_property
    def page(self) -> list[Shape]:
        """The heading and the caption."""
        origin, subject, caveat = map(one_line, self.beat.source)
        mark = Label(shortened(origin, 660, SMALL), RIGHT, 36, SMALL, anchor="right")
        note = Label(caveat, RIGHT, 66, SMALL, QUIET, "right")
        title, under = (
            Area(LEFT, beside.y - 15, extent(beside).x - LEFT - 24, 30) for beside in (mark, note)
        )
        return [
            *inside(self.chapter, title, LARGE, anchor="left", style="bold"),
            *inside(subject, under, SMALL, QUIET, "left"),
            mark,
            note,
            Line(((LEFT, 86), (RIGHT, 86)), width=1),
            *(_caption(self.beat.caption) if self.beat.captioned else []),
        ]

    @cached_property
    def still(self) -> list[Shape]:
        """All that is on screen once the picture has come to rest."""
        return self.page + self.beat.picture(1)

    def frame(self, seconds: float) -> Frame:
        """`seconds` into the shot. What it shares with the one before stays, and the rest fades."""
        if seconds >= FADE + self.beat.moving:
            return [(shape, 1) for shape in self.still]
        if seconds >= FADE:
            moved = (seconds - FADE) / self.beat.moving
            return [(shape, 1) for shape in self.page + self.beat.picture(moved)]
        new = self.page + self.beat.picture(0 if self.beat.motion else 1)
        if self.before is None:  # players show a video's first frame before it starts
            return [(shape, 1) for shape in new]
        return _faded(self.before.still, new, seconds / FADE)


def _caption(text: str) -> list[Shape]:
    for size in CAPTION_SIZES:
        lines = balanced(text, CAPTION.width, size)
        if len(lines) * size * LEADING <= CAPTION.height:
            return block(lines, CAPTION, size)
    raise InputError(
        f"The caption {one_line(text)[:40]!r}… does not fit under the picture. Shorten it, or "
        "render with --no-captions."
    )


def _outline(shape: Shape) -> object:
    return shape._replace(colour="") if isinstance(shape, Label) else shape[0]


def _faded(old: list[Shape], new: list[Shape], progress: float) -> Frame:
    """What goes has left before what comes arrives, or their text would mix."""
    kept = set(old) & set(new)
    # What only changes colour must not dip to the background on the way, so there they overlap.
    recoloured = set(map(_outline, old)) & set(map(_outline, new))
    first_half, second_half = during(progress, 0, 0.5), during(progress, 0.5, 1)
    leaving: dict[Shape | None, Frame] = {}  # by the kept shape that each lay on, to keep its depth
    below = None
    for shape in old:
        if shape in kept:
            below = shape
        else:
            gone = second_half if _outline(shape) in recoloured else first_half
            leaving.setdefault(below, []).append((shape, 1 - gone))
    frame = leaving.pop(None, [])
    for shape in new:
        come = first_half if _outline(shape) in recoloured else second_half
        frame += [(shape, 1), *leaving.pop(shape, [])] if shape in kept else [(shape, come)]
    return [(shape, opacity) for shape, opacity in frame if opacity]


@dataclass(frozen=True)
class Storyboard:
    chapters: list[Chapter]
    look: Look = USUAL_LOOK

    @cached_property
    def shots(self) -> list[Shot]:
        shots: list[Shot] = []
        for title, beats in self.chapters:
            for beat in beats:
                before = shots[-1] if shots else None
                shots.append(Shot(title, beat, before.end if before else 0, before))
        return shots

    @property
    def seconds(self) -> float:
        return self.shots[-1].end

    @property
    def poster(self) -> Shot:
        return next((shot for shot in self.shots if shot.beat.poster), self.shots[-1])

    def contents(self) -> Iterator[tuple[str, float, float]]:
        """Each chapter's title, start and end."""
        shots = iter(self.shots)
        for title, beats in self.chapters:
            own = [next(shots) for _ in beats]
            yield title, own[0].start, own[-1].end

    def each_beat(self, change: Callable[[Beat], Beat]) -> "Storyboard":
        chapters = [Chapter(title, list(map(change, beats))) for title, beats in self.chapters]
        return replace(self, chapters=chapters)

    def without_captions(self) -> "Storyboard":
        """They still set the pace, and go into subtitles, speech and a slide's notes."""
        return self.each_beat(lambda beat: replace(beat, captioned=False))

    def texts(self, samples: int = 8) -> Iterator[str]:
        """What is written on screen, at some moments of each beat."""
        for shot in self.shots:
            for step in range(samples + 1):
                shapes = shot.page + shot.beat.picture(step / samples)
                yield from (shape.text for shape in shapes if isinstance(shape, Label))

    def only(self, chapter: int) -> "Storyboard":
        """One chapter, counted from 1."""
        if not 1 <= chapter <= len(self.chapters):
            titles = (f"{n} {each.title}" for n, each in enumerate(self.chapters, start=1))
            raise InputError(f"There is no chapter {chapter}. Choose from: {'; '.join(titles)}.")
        return replace(self, chapters=[self.chapters[chapter - 1]])


def still(shapes: list[Shape]) -> Picture:
    return lambda progress: shapes
