"""For `manim scenes/scheduling.py`. What it shows is in `storyboards/scheduling.py`."""

from warpsight.scenes.lecture import Lecture


class Scheduling(Lecture):
    topic = "scheduling"
