"""Unrolling loops and folding constants, as nvcc does before it allocates registers."""

from itertools import takewhile
from typing import TypeGuard

from msgspec.structs import replace

from warpsight.sim.ir.expr import Apply, Data, Expr, Missing, Ref, variables
from warpsight.sim.ir.operators import ELECT, apply
from warpsight.sim.ir.ops import IntegerWrite, Op
from warpsight.sim.ir.ops.op import Fusable, Role
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    If,
    Jump,
    Statement,
    While,
    expressions_of,
    inputs_of,
    operations,
    walk,
    written,
)

MAX_STATEMENTS = 6000  # that one loop may unroll into
MAX_TRIPS = 128  # of a loop that does not ask to be unrolled
PARTIAL_FACTOR = 4  # what nvcc does with a long loop of plain loads and arithmetic

Known = dict[int | str, Expr]  # what is constant at this point: variables, "warp" or "rank"


def unroll(block: Block, known: Known) -> Block:
    out: list[Statement] = []
    for statement in block:
        for new in _statement(statement, known):
            if not _joins_guard(out, new):
                out.append(new)
    return tuple(out)


def _is_elected(s: Statement) -> TypeGuard[If]:
    return isinstance(s, If) and s.condition == ELECT and not s.otherwise


def _joins_guard(out: list[Statement], second: Statement) -> bool:
    """Make one `if elect_sync():` of two, if only assignments that can go first are between."""
    if not _is_elected(second):
        return False
    between = tuple(takewhile(lambda s: isinstance(s, Assign), reversed(out)))[::-1]
    if len(between) == len(out) or not _is_elected(first := out[-1 - len(between)]):
        return False
    if between:
        inside, changed = list(walk(first.then)), written(first.then)
        needed = variables(*(expr for s in between for expr in inputs_of(s)))
        used = variables(*(expr for s in inside for expr in expressions_of(s)))
        results = (r for op in operations(first.then, Op) for r in op.operands(Role.RESULT) if r)
        if (changed | variables(*results)) & needed or written(between) & (used | changed):
            return False
    out[-1 - len(between) :] = *between, replace(first, then=first.then + second.then)
    return True


def _inside(known: Known) -> Known:
    """What holds in a branch or a loop, where fewer lanes may be active and elect another."""
    return {var: value for var, value in known.items() if value != ELECT}


def _fold(expr: Expr, known: Known) -> Expr:
    match expr:
        case Ref(index=None):
            return known.get(expr.var, expr)
        case Ref(index=index) if index is not None:
            return Ref(expr.var, _fold(index, known), expr.dtype)
        case Apply() if expr.args:
            return apply(expr.op, *_fold_all(expr.args, known), unit=expr.unit)
        case Apply():
            return known.get(expr.op, expr)
        case Missing() | Data():
            return replace(expr, args=_fold_all(expr.args, known))
    return expr


def _fold_all(exprs: tuple[Expr, ...], known: Known) -> tuple[Expr, ...]:
    return tuple(_fold(expr, known) for expr in exprs)


def _forget(known: Known, *blocks: Block) -> None:
    for block in blocks:
        for var in written(block):
            known.pop(var, None)


def _statement(s: Statement, known: Known) -> Block:
    match s:
        case Assign(target=Ref(var, index)):
            value = _fold(s.value, known)
            known.pop(var, None)
            if index is None and (isinstance(value, int) or value == ELECT):
                known[var] = value
            target = s.target if index is None else replace(s.target, index=_fold(index, known))
            return (Assign(s.site, target, value),)
        case Op():
            return (s.mapped(lambda expr: _fold(expr, known), *Role),)
        case If():
            condition = _fold(s.condition, known)
            if isinstance(condition, int):
                return unroll(s.then if condition else s.otherwise, known)
            then, otherwise = unroll(s.then, _inside(known)), unroll(s.otherwise, _inside(known))
            _forget(known, then, otherwise)
            return (If(s.site, condition, then, otherwise),) if then or otherwise else ()
        case While() if _runs_once(s):  # such as one that polls a barrier
            return _statement(If(s.site, s.condition, s.body), known)
        case While():
            _forget(known, s.head, s.body)
            inner = _inside(known)
            head = unroll(s.head, inner)
            return (While(s.site, head, _fold(s.condition, inner), unroll(s.body, inner)),)
        case For():
            start, stop, step = _fold_all((s.start, s.stop, s.step), known)
            return _loop(replace(s, start=start, stop=stop, step=step), known)
    return (s,)


def _runs_once(loop: While) -> bool:
    if loop.head or any(isinstance(s, Jump | While | For) for s in walk(loop.body)):
        return False
    after: Known = {}
    unroll(loop.body, after)
    return _fold(loop.condition, after) == 0


def _loop(loop: For, known: Known) -> Block:
    _forget(known, (loop,))
    loop = replace(loop, body=unroll(loop.body, _inside(known)))
    inside = list(walk(loop.body))
    start, stop, step = loop.start, loop.stop, loop.step
    if not (isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)):
        return (loop,)
    trips = range(start, stop, step)
    if any(isinstance(s, Jump | While) for s in inside):
        return (loop,)
    # The compiler unrolls from the inside out, so a loop around one that stayed a loop stays too.
    plain = loop.unroll is None and all(map(_is_plain, inside))
    wanted = loop.unroll or len(trips) <= 1 or (plain and len(trips) <= MAX_TRIPS)
    if wanted and len(trips) * len(inside) <= MAX_STATEMENTS:
        return _copies(loop, trips, known)
    if not plain:
        return (loop,)
    if len(inside) * PARTIAL_FACTOR > MAX_STATEMENTS // 10:
        return (replace(loop, unroll=False),)
    body: Block = ()
    for copy in range(PARTIAL_FACTOR):
        body += unroll(loop.body, {loop.var: apply("add", Ref(loop.var), copy * step)})
    whole = len(trips) - len(trips) % PARTIAL_FACTOR
    main = For(loop.site, loop.var, start, start + whole * step, step * PARTIAL_FACTOR, body, False)
    return (main, *_copies(loop, trips[whole:], known))


def _is_plain(s: Statement) -> bool:
    if isinstance(s, For):
        return s.unroll is not False
    return not isinstance(s, Op) or isinstance(s, Fusable | IntegerWrite)


def _copies(loop: For, trips: range, known: Known) -> Block:
    copies = [(Assign(loop.site, Ref(loop.var), i), *loop.body) for i in trips]
    return unroll(tuple(s for copy in copies for s in copy), known)
