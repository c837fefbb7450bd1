"""The manim scene that plays a storyboard."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any

from manim import Animation, Mobject, Scene, UpdateFromAlphaFunc, VGroup, config, linear

from warpsight.progress import showing_progress
from warpsight.scenes.course import COURSE
from warpsight.scenes.lettering import one_line
from warpsight.scenes.painter import PathCamera, mobjects
from warpsight.scenes.script import shipped
from warpsight.scenes.shapes import PAPER, Theme, in_theme
from warpsight.scenes.storyboard import FADE, Shot, Storyboard
from warpsight.sim.launch import Param

# Players take <b>, {\an8} and \N in a subtitle for commands, and .srt has no way to escape them.
_LOOK_ALIKES = str.maketrans("<>{}\\", "‹›❴❵⧵")


class Lecture(Scene):
    """A subclass names a `topic` of the course, and may choose the kernel or run to show."""

    topic = ""
    subject: str | None = None
    params: Mapping[str, Param] = MappingProxyType({})
    language = "en"
    theme: Theme = "dark"

    def __init__(
        self,
        *args: Any,
        storyboard: Storyboard | None = None,
        reached: Callable[[float], None] = lambda seconds: None,
        **kwargs: Any,
    ) -> None:
        """`reached` is told how many seconds of the video have been rendered."""
        super().__init__(*args, camera_class=PathCamera, **kwargs)
        self.storyboard, self.reached = storyboard or self._own_storyboard(), reached
        self.fixed, self.moving = VGroup(), VGroup()

    def _own_storyboard(self) -> Storyboard:
        topic = COURSE[self.topic]
        with showing_progress() as progress:
            say = shipped(self.topic, self.language)
            subject = topic.open(self.subject, self.params, say, progress=progress)
            return topic.tell(subject, self.theme)

    def construct(self) -> None:
        self.camera.background_color = in_theme(PAPER, self.storyboard.look.theme)
        self.add(self.fixed, self.moving)
        starts = {start: title for title, start, _ in self.storyboard.contents()}
        for shot in self.storyboard.shots:
            if shot.start in starts:
                self.next_section(starts[shot.start])
            subtitle = one_line(shot.beat.caption).translate(_LOOK_ALIKES)
            self.add_subcaption(subtitle, duration=shot.beat.seconds)
            self._shoot(shot)

    def _shoot(self, shot: Shot) -> None:
        rate = config.frame_rate
        faded, moved, end = (
            round(seconds * rate) for seconds in (FADE, FADE + shot.beat.moving, shot.beat.seconds)
        )
        self._animate(shot, range(faded), fixed=0)
        if moved > faded:
            self._animate(shot, range(faded, moved), fixed=len(shot.page))
        self.fixed.submobjects = []
        self.moving.submobjects = mobjects(shot.frame(shot.beat.seconds), self.storyboard.look)
        self.wait((end - moved + 0.5) / rate)  # manim rounds a wait's frames down
        self.reached(shot.end)

    def _animate(self, shot: Shot, frames: range, fixed: int) -> None:
        """The first `fixed` shapes do not change, so manim draws them only once."""
        rate = config.frame_rate

        def show(canvas: Mobject, alpha: float) -> None:
            number = frames[min(round(alpha * (len(frames) - 0.5)), len(frames) - 1)]
            self.moving.submobjects = mobjects(
                shot.frame(number / rate)[fixed:], self.storyboard.look
            )
            self.reached(shot.start + number / rate)

        self.fixed.submobjects = mobjects(
            shot.frame(frames[0] / rate)[:fixed], self.storyboard.look
        )
        self.moving.submobjects = []  # or the animation would begin by copying them all
        seconds = (len(frames) - 0.5) / rate  # manim rounds an animation's frames up
        self.play(UpdateFromAlphaFunc(self.moving, show), run_time=seconds, rate_func=linear)

    def get_moving_and_static_mobjects(
        self, animations: Iterable[Animation]
    ) -> tuple[list[Mobject], list[Mobject]]:
        """manim would list the members of each group once, and ours change in every frame."""
        return [self.moving], [self.fixed]
