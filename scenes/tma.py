"""For `manim scenes/tma.py`. What it shows is in `storyboards/tma.py`."""

from warpsight.scenes.lecture import Lecture


class Tma(Lecture):
    topic = "tma"
