"""The steps that lowering adds to a Program. They are no instructions, and timing has none."""

from typing import Any

from warpsight.sim.ir.ops.op import Integer, Op


class Step(Op, frozen=True):
    per_lane = True


class Compute(Step, frozen=True):
    stage: Any  # a Stage


class ToRegister(Step, frozen=True):
    """An integer that steers is also needed as data."""

    value: Integer
    slot: int


class MoveIndexed(Step, frozen=True):
    """Between a slot and an element of an array whose index is not a constant."""

    index: Integer
    array: int  # the variable, and once it is lowered its first slot
    copy: int
    element: int  # of the copy
    writes_array: bool
    size: int = 0  # of the array


class Observe(Step, frozen=True):
    """Notes an integer for timing. See `observation.py`."""

    value: Integer
    point: int
