"""The instruction set: one class for each operation. `op.py` explains how to read one."""

from warpsight.sim.ir.ops.barriers import *  # noqa: F403
from warpsight.sim.ir.ops.control import *  # noqa: F403
from warpsight.sim.ir.ops.copies import *  # noqa: F403
from warpsight.sim.ir.ops.memory import *  # noqa: F403
from warpsight.sim.ir.ops.op import Annotation, Op  # noqa: F401
from warpsight.sim.ir.ops.tensor import *  # noqa: F403
from warpsight.sim.ir.ops.tensor_maps import *  # noqa: F403


def _leaves(kind: type[Op]) -> list[type[Op]]:
    return [leaf for child in kind.__subclasses__() for leaf in _leaves(child)] or [kind]


DECLARED = tuple(_leaves(Op))  # a class that has subclasses only holds what they share
