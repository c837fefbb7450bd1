"""Finding the trips of a loop that all do the same, so that one can stand for the others."""

from warpsight.sim.ir.expr import Apply, Expr, Ref, parts, variables
from warpsight.sim.ir.operators import CONTEXT, UNCHANGING, apply
from warpsight.sim.ir.program import Assign, For, Jump, blocks_of, inputs_of, walk, written

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def turning_points(loop: For) -> list[Expr] | None:
    """The values that a loop compares its index with, as in "if this is the last trip".

    Between two of them its trips are alike. None if they differ in any other way.
    """
    changed, inside = written((loop,)), list(walk(loop.body))
    fresh = {s.target.var for s in inside if isinstance(s, Assign) and s.target.index is None}
    seen: set[int] = set()
    for s in inside:  # a variable that is read before it is set comes from the trip before
        fresh -= variables(*inputs_of(s)) - seen
        seen |= written((s,)) if not blocks_of(s) else set()
    if loop.var in seen or any(isinstance(s, Jump) for s in inside):
        return None

    points: list[Expr] = []
    waiting = [expr for s in inside for expr in inputs_of(s)]
    for expr in waiting:
        if (point := _compared_with(expr, loop.var, changed)) is not None:
            points.append(point)
        elif isinstance(expr, Ref):
            if expr.var in changed and expr.var not in fresh:
                return None
            waiting += [] if expr.index is None else [expr.index]
        elif not isinstance(expr, int):
            waiting += expr.args
    return list(dict.fromkeys(points))


def _compared_with(expr: Expr, index: int, changed: set[int]) -> Expr | None:
    if isinstance(expr, Apply) and expr.op in _COMPARISONS:
        for side, other in (expr.args, expr.args[::-1]):
            match side:
                case Ref(var, None) if var == index and _is_fixed(other, changed):
                    return other
                case Apply("add", (Ref(var, None), int(offset))) if var == index:
                    return apply("sub", other, offset) if _is_fixed(other, changed) else None
    return None


def _is_fixed(expr: Expr, changed: set[int]) -> bool:
    asked = {part.op for part in parts(expr) if isinstance(part, Apply) and part.op in CONTEXT}
    return asked.issubset(UNCHANGING) and not variables(expr) & changed
