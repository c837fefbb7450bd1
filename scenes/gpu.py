"""For `manim scenes/gpu.py`. What it shows is in `storyboards/gpu.py`."""

from warpsight.scenes.lecture import Lecture


class Gpu(Lecture):
    topic = "gpu"
