"""Values that come from a warp's other lanes: shuffles, votes and reductions."""

from warpsight.sim.ir.operators import COMBINE, apply
from warpsight.sim.ir.program import Apply, Expr

LANE = apply("mod", Apply("thread"), 32)


def shuffle(value: Expr, mode: str, operand: Expr, width: Expr) -> Expr:
    """`value` from the lane that a shfl.sync of this mode names."""
    if isinstance(value, int) or value == Apply("warp"):
        return value  # it only tells the compiler that the lanes agree
    first = apply("sub", LANE, apply("mod", LANE, width))  # of this lane's segment
    if mode == "idx":
        source = operand if width == 32 else apply("add", first, apply("mod", operand, width))
    else:
        source = apply({"up": "sub", "down": "add", "bfly": "xor"}[mode], LANE, operand)
        same_segment = apply("eq", apply("floordiv", apply("sub", source, first), width), 0)
        source = apply("select", same_segment, source, LANE)
    return Apply("shuffle", (value, source), "shuffle")


def vote(mode: str, predicate: Expr) -> Expr:
    ballot = Apply("ballot", (predicate,), "alu")
    everyone, anyone = apply("eq", ballot, Apply("active")), apply("ne", ballot, 0)
    uniform = apply("or_", everyone, apply("eq", ballot, 0))
    return {"ballot": ballot, "any": anyone, "all": everyone, "uni": uniform}[mode]


def reduce(how: str, value: Expr) -> Expr:
    return Apply("reduce", (value, list(COMBINE).index(how)), "shuffle")
