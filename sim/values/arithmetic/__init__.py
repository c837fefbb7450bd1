"""What single instructions compute, on arrays of lanes.

Every value is an int64: a float is its bit pattern, a predicate is 0 or 1, and a 64-bit value is
its two's complement. An argument may come sign- or zero-extended, so a rule takes only the bits
that its type says. Rules overflow and divide by zero: run them under `np.errstate(all="ignore")`.
"""

from functools import cache

import numpy as np

from warpsight.sim.values.arithmetic import (  # noqa: F401  each registers its instructions
    bitwise,
    comparisons,
    conversions,
    floats,
    integers,
    warp_wide,
)
from warpsight.sim.values.arithmetic.forms import Form, Rule, ptx_rule
from warpsight.sim.values.arithmetic.plain import plain_rule

__all__ = ["Rule", "rule_for"]


@cache
def rule_for(op: str, modifiers: tuple[str, ...], dtype: str) -> Rule | None:
    """What a `Data` node with these fields computes, or None if that is not known.

    The rule's arguments broadcast, and it gives a tuple if the instruction has several results.
    """
    if op.startswith("ptx."):
        rule = ptx_rule(Form(op.removeprefix("ptx."), modifiers))
    else:
        rule = plain_rule(op, modifiers, dtype)
    if rule is None:
        return None
    # NumPy turns a 0-d array into a scalar, which cannot be changed in place.
    return lambda *args: rule(*map(np.atleast_1d, args))
