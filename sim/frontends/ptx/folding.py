"""Folding what the launch fixes: its scalars, its pointers and the size of its grid.

PTX spells every integer's width. Here the wrapping goes wherever no overflow can happen, and so do
the masks that every thread passes. Addresses are then plain sums, which warps compute quickly.
"""

from msgspec.structs import replace

from warpsight.sim.frontends.ptx.intervals import ANY, RULES, Interval, between, either, of_type
from warpsight.sim.frontends.ptx.variables import changed_in, read_in, targets_of
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import Apply, Data, Expr, Ref, parts
from warpsight.sim.ir.operators import UNCHANGING, apply
from warpsight.sim.ir.ops.op import INPUTS, Op, Role
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    If,
    Program,
    Statement,
    While,
    blocks_of,
    with_blocks,
)

Fact = tuple[Expr | None, Interval]  # what may stand in for a variable, and its bounds
_THREAD, _WARP = Apply("thread"), Apply("warp")


def fold(program: Program) -> Program:
    body = folded(program, program.body)
    return replace(program, body=_without_moves(body, read_in(body)))


def folded(program: Program, block: Block) -> Block:
    """Any part of a Program, with nothing known of the variables before it."""
    return _Folder(program).block(block)


def _without_moves(block: Block, read: set[int]) -> Block:
    """Those that nothing reads any more. Arithmetic stays, because the card still has to do it."""
    out: list[Statement] = []
    for s in block:
        if isinstance(s, Assign):
            if s.target.var in read or any(getattr(part, "unit", "") for part in parts(s.value)):
                out.append(s)
        else:
            s = with_blocks(s, [_without_moves(inner, read) for inner in blocks_of(s)])
            out += [] if isinstance(s, If) and not any(blocks_of(s)) else [s]
    return tuple(out)


class _Folder:
    def __init__(self, program: Program) -> None:
        self.facts: dict[int, Fact] = {}
        self.sizes = {
            _THREAD: program.threads,
            _WARP: program.warps,
            Apply("rank"): program.cluster_size,
            **{Apply("block", (axis,)): size for axis, size in enumerate(program.grid)},
        }

    def block(self, block: Block) -> Block:
        return tuple(new for s in block for new in self.statement(s))

    def statement(self, s: Statement) -> Block:
        match s:
            case Assign(target=Ref(index=None)):
                value, bounds = self.bounded(s.value)
                whole = of_type(s.target.dtype)
                is_simple = isinstance(value, Apply) and value.op in UNCHANGING
                same = bounds.low if bounds.low == bounds.high else value if is_simple else None
                self.facts[s.target.var] = (same, bounds) if bounds.within(whole) else (None, whole)
                return (Assign(s.site, s.target, value),)
            case Assign(target=Ref(var, index, dtype)):
                return (Assign(s.site, Ref(var, self.expr(index or 0), dtype), self.expr(s.value)),)
            case Op():
                in_place = isinstance(s, ops.Wgmma)  # its accumulator stays in its registers
                s = s.mapped(self.expr, *INPUTS, *(() if in_place else (Role.SOURCE,)))
                self.forget(set(targets_of(s)))
                return (s,)
            case If():
                return self.branch(s)
            case While() | For():
                return self.loop(s)
        return (s,)

    def forget(self, changed: set[int]) -> None:
        for var in changed:
            self.facts.pop(var, None)

    def branch(self, s: If) -> Block:
        condition, bounds = self.bounded(s.condition)
        if bounds.low == bounds.high:
            return self.block(s.then if bounds.low else s.otherwise)
        changed = changed_in((s,))
        before = {var: self.facts[var] for var in changed if var in self.facts}
        then = self.block(s.then)
        taken = {var: self.facts.pop(var) for var in changed if var in self.facts}
        self.facts |= before
        otherwise = self.block(s.otherwise)
        skipped = {var: self.facts.pop(var) for var in changed if var in self.facts}
        for var in taken.keys() & skipped.keys():
            (a, first), (b, second) = taken[var], skipped[var]
            self.facts[var] = a if a == b else None, either(first, second)
        return (If(s.site, condition, then, otherwise),)

    def loop(self, s: While | For) -> Block:
        changed = changed_in((s,))
        if isinstance(s, For):  # it counts from 0
            stop, trips = self.bounded(s.stop)
            self.forget(changed)
            self.facts[s.var] = None, between(0, max(trips.high - 1, 0))
            s = replace(s, stop=stop, body=self.block(s.body))
        else:
            self.forget(changed)
            head = self.block(s.head)
            if (condition := self.expr(s.condition)) == 0:
                return head
            s = While(s.site, head, condition, self.block(s.body))
        self.forget(changed)
        return (s,)

    def expr(self, e: Expr) -> Expr:
        return self.bounded(e)[0]

    def bounded(self, e: Expr) -> tuple[Expr, Interval]:
        if isinstance(e, int):
            return e, Interval(e, e, e)
        if isinstance(e, Ref):
            if e.index is not None:
                return replace(e, index=self.expr(e.index)), of_type(e.dtype)
            same, bounds = self.facts.get(e.var) or (None, of_type(e.dtype))
            return e if same is None else same, bounds
        pairs = [self.bounded(arg) for arg in e.args]
        args, of_args = tuple(arg for arg, _ in pairs), [bounds for _, bounds in pairs]
        if isinstance(e, Data) and e.op == "bits" and isinstance(args[0], int):
            return self.bounded(args[0] & of_type(e.dtype).high)
        if not isinstance(e, Apply):
            return replace(e, args=args), ANY
        if e.op in UNCHANGING:
            size = self.sizes[e]
            return e if size > 1 else 0, between(0, size - 1)
        if _changes_nothing(e.op, args, of_args):
            return pairs[0]
        op = "add" if e.op in ("or_", "xor") and not of_args[0].bits & of_args[1].bits else e.op
        bounds = RULES[op](*of_args) if op in RULES else ANY
        if op in ("lt", "ge") and args[0] == _THREAD and isinstance(args[1], int):
            args = args if args[1] % 32 else (_WARP, args[1] // 32)  # so its lanes plainly agree
        value = apply(op, *args, unit=e.unit)
        if isinstance(value, int):
            return self.bounded(value)
        if op == "select" and isinstance(args[0], int):
            return pairs[1 if args[0] else 2]
        return bounds.low if bounds.low == bounds.high and not e.unit else value, bounds


def _changes_nothing(op: str, args: tuple[Expr, ...], bounds: list[Interval]) -> bool:
    """Whether the result is always the first argument."""
    if op == "shuffle":
        return isinstance(args[0], int) or args[0] == _WARP
    if len(args) != 2 or not isinstance(constant := args[1], int):
        return False
    if op == "signed":
        return bounds[0].within(of_type(f"int{constant}"))
    if op == "ne":
        return constant == 0 and bounds[0].within(of_type("bool"))
    if op == "rem":
        return bounds[0].within(between(0, constant - 1))
    return op == "and_" and not bounds[0].bits & ~constant
