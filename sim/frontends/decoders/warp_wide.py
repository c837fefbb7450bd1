"""Values that come from a warp's other lanes: shuffles, votes and reductions."""

from warpsight.sim.ir.expr import Apply, Expr
from warpsight.sim.ir.operators import COMBINE, apply

LANE = apply("mod", Apply("thread"), 32)
FULL_MASK = 0xFFFFFFFF


def shuffle(value: Expr, mode: str, operand: Expr, bounds: Expr) -> Expr:
    """`value` from the lane that shfl.sync names. `bounds` is its operand c."""
    if isinstance(value, int) or value == Apply("warp"):
        return value  # it only tells the compiler that the lanes agree
    segment = apply("and_", apply("rshift", bounds, 8), 31)
    first, within = apply("and_", LANE, segment), apply("xor", segment, 31)
    limit = apply("or_", first, apply("and_", bounds, within))
    if mode == "idx":
        source = apply("or_", first, apply("and_", operand, within))
    else:
        step = apply("and_", operand, 31)
        source = apply({"up": "sub", "down": "add", "bfly": "xor"}[mode], LANE, step)
    if not (mode == "idx" and limit == 31):  # else a source that all lanes agree on stays so
        source = apply("select", apply("ge" if mode == "up" else "le", source, limit), source, LANE)
    return Apply("shuffle", (value, source), "shuffle")


def shuffle_bounds(mode: str, width: Expr) -> Expr:
    """What CUDA's __shfl_sync family makes of its `width`."""
    return apply("or_", apply("lshift", apply("sub", 32, width), 8), 0 if mode == "up" else 31)


def _among(lanes: Expr, members: Expr) -> Expr:
    return lanes if members in (FULL_MASK, -1) else apply("and_", lanes, members)


def vote(mode: str, predicate: Expr, members: Expr) -> Expr:
    ballot = _among(Apply("ballot", (predicate,), "alu"), members)
    everyone, anyone = apply("eq", ballot, _among(Apply("active"), members)), apply("ne", ballot, 0)
    uniform = apply("or_", everyone, apply("eq", ballot, 0))
    return {"ballot": ballot, "any": anyone, "all": everyone, "uni": uniform}[mode]


def reduce(operation: str, value: Expr, members: Expr) -> Expr:
    return Apply("reduce", (value, list(COMBINE).index(operation), members), "shuffle")
