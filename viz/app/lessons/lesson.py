"""What every lesson is made of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from warpsight.sim.analysis.timeline import Place
from warpsight.sim.analysis.wording import microseconds
from warpsight.sim.launch import Param
from warpsight.sim.run import Run
from warpsight.viz.app.drawing import Drawing

Figures = Mapping[str, str]  # by name
Manner = Literal["usual", "every SM", "every SM, clean L2", "checked"]


class Control(NamedTuple):
    """Its value reaches the lesson's `picture` and `ending` as the argument `name`."""

    name: str
    label: str
    options: Mapping[Any, str]  # with the words for each
    default: Any
    is_slider: bool = False


class Move(NamedTuple):
    """A button above the picture."""

    label: str
    moves: str | None  # all that have been made once it is pressed, or None if it cannot be


class Picture(NamedTuple):
    drawing: Drawing
    figures: Figures
    moves: Sequence[Move] = ()
    told: str = ""  # what the last move did
    went_wrong: bool = False


class Example(NamedTuple):
    label: str
    kernel: str
    params: dict[str, Param]


class Ending(NamedTuple):
    """The real kernel that does what the picture shows, and another to compare it with."""

    example: Example
    contrast: Example | None
    look_for: str  # and why the run's figures differ from the picture's, where they do
    evidence: Callable[[Run], Figures]
    expected: Figures  # what the picture says of the same figures
    draw: Callable[[Run], Drawing] | None = None
    manner: Manner = "usual"  # in which both are simulated
    place: Place | None = None  # on which its player opens


class Lesson(NamedTuple):
    name: str
    title: str
    text: tuple[str, ...]  # paragraphs. A *term* is marked in the sentence that defines it
    exercise: str
    answer: str  # to the exercise
    simplified: str  # what the picture leaves out
    watch: str  # what to notice in the run's player
    controls: tuple[Control, ...]
    picture: Callable[..., Picture]
    ending: Callable[..., Ending]
    is_played: bool = False  # then `picture` takes the `moves` that have been made, too

    @property
    def defaults(self) -> dict[str, Any]:
        return {control.name: control.default for control in self.controls}


def numbers(options: Iterable[int]) -> dict[int, str]:
    return {option: f"{option:,}" for option in options}


def in_bytes(size: float) -> str:
    power = min(max(round(size).bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def time_of(run: Run) -> Figures:
    return {"Time of the whole kernel": microseconds(run)}
