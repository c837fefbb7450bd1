"""For `manim scenes/tensor_core.py`. What it shows is in `storyboards/tensor_core.py`."""

from warpsight.scenes.lecture import Lecture


class TensorCore(Lecture):
    topic = "tensor-core"
