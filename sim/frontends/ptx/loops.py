"""Finding the loops that count, so that a prepass can sum their trips without running them all.

A compiler tests at the bottom of a loop, and steps each pointer by itself. Here the loop becomes a
`For` over its trips, and each variable that steps is set from the trip's number.
"""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from warpsight.sim.frontends.ptx.variables import changed_in, sources_of, targets_of
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import Apply, Data, Expr, Ref, parts, variables
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    If,
    Program,
    While,
    blocks_of,
    walk,
    with_blocks,
)

_OPPOSITE = {"lt": "ge", "ge": "lt", "gt": "le", "le": "gt", "eq": "ne", "ne": "eq"}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
_MAX_PARTS = 24  # of a value that is followed through a trip


class _Stepped(NamedTuple):
    """A variable as it was at the top of the trip, plus an amount that no trip changes."""

    variable: Ref
    amount: Expr


def count_loops(program: Program) -> Program:
    counter = _Counter(program)
    body = counter.block(program.body)
    return replace(program, body=body, variable_count=counter.variable_count)


def _reads(block: Block) -> Counter[int]:
    return Counter(var for s in walk(block) for var in sources_of(s))


class _Counter(Builder):
    def __init__(self, program: Program) -> None:
        super().__init__(program.sites, program.variable_count)
        self.reads = _reads(program.body)

    def block(self, block: Block) -> Block:
        with self.nested() as statements:
            for s in block:
                inside = _reads((s,)) if isinstance(s, While) else Counter()
                s = with_blocks(s, [self.block(inner) for inner in blocks_of(s)])
                self.site = s.site
                self.emit((isinstance(s, While) and self.counted(s, inside)) or s)
        return tuple(statements)

    def counted(self, loop: While, inside: Counter[int]) -> For | None:
        trip = _Trip(changed_in((loop,)))
        trip.follow(loop.head)
        test = trip.value(loop.condition)
        trip.follow(loop.body)
        steps = trip.steps()
        if test is None or (trips := _trips(test, steps, trip)) is None:
            return None
        index = self.temporary()
        starts = {ref: self.keep(ref) for ref in steps}
        trips = self.keep(trips)
        top = (
            Assign(
                loop.site, ref, wrap(apply("add", starts[ref], apply("mul", index, by)), ref.dtype)
            )
            for ref, by in steps.items()
        )
        # Moves into the next trip's registers do no harm after the last, unless those are read.
        is_harmless = all(
            isinstance(s, Assign) and self.reads[s.target.var] == inside[s.target.var]
            for s in loop.body
        )
        rest = loop.body if is_harmless else (If(loop.site, loop.condition, loop.body),)
        return For(loop.site, index.var, 0, trips, 1, (*top, *loop.head, *rest), False)


class _Trip:
    """The integers of one trip, in terms of what the variables held at its top."""

    def __init__(self, changed: set[int]) -> None:
        self.changed = changed
        self.values: dict[int, Expr | None] = {}  # None is a value that is not followed

    def follow(self, block: Block) -> None:
        for s in block:
            if isinstance(s, Assign) and s.target.index is None:
                value = self.value(s.value)
                is_short = value is not None and len(list(parts(value))) <= _MAX_PARTS
                self.values[s.target.var] = value if is_short else None
            else:
                self.values |= {var: None for each in walk((s,)) for var in targets_of(each)}

    def value(self, e: Expr) -> Expr | None:
        if isinstance(e, int):
            return e
        if isinstance(e, Ref):
            return self.values.get(e.var, e) if e.index is None else None
        if isinstance(e, Data) or not isinstance(e, Apply):
            return None
        args = tuple(arg for arg in map(self.value, e.args) if arg is not None)
        return Apply(e.op, args) if len(args) == len(e.args) else None

    def is_invariant(self, e: Expr) -> bool:
        return not variables(e) & self.changed

    def stepped(self, e: Expr) -> _Stepped | None:
        """It looks through wrapping: a counter that overflows is undefined in the source."""
        match e:
            case Ref() if e.var in self.changed:
                return _Stepped(e, 0)
            case Apply("signed", (inner, 32 | 64)):
                return self.stepped(inner)
            case Apply("and_", (inner, int(mask))) if mask in (2**32 - 1, 2**64 - 1):
                return self.stepped(inner)
            case Apply("add" | "sub" as op, (a, b)):
                if op == "add" and self.is_invariant(a):
                    a, b = b, a
                if self.is_invariant(b) and (found := self.stepped(a)):
                    return _Stepped(found.variable, apply(op, found.amount, b))
        return None

    def steps(self) -> dict[Ref, Expr]:
        """What each trip adds to the variables that only ever get that added."""
        return {
            found.variable: found.amount
            for var, value in self.values.items()
            if value is not None and _is_sum(value) and (found := self.stepped(value))
            if found.variable.var == var
        }


def _is_sum(value: Expr) -> bool:
    """Whether it is exactly a sum as its own type wraps it, and cut to no other width."""
    cuts = [p for p in parts(value) if isinstance(p, Apply) and p.op in ("signed", "and_")]
    return all(cut.op == "signed" and cut.args[1] == cuts[0].args[1] for cut in cuts)


def _trips(test: Expr, steps: dict[Ref, Expr], trip: _Trip) -> Expr | None:
    """How often the top of a loop runs, from what the variables hold before it."""
    negated = False
    while isinstance(test, Apply) and (test.op, *test.args[1:]) in (("eq", 0), ("xor", 1)):
        if not (isinstance(inner := test.args[0], Apply) and inner.op in (*_OPPOSITE, "xor")):
            break
        test, negated = inner, not negated
    if isinstance(test, Apply) and test.op not in _OPPOSITE:
        return None
    op, (counter, limit) = (test.op, test.args) if isinstance(test, Apply) else ("ne", (test, 0))
    op = _OPPOSITE[op] if negated else op
    if trip.is_invariant(counter):
        op, counter, limit = _MIRRORED[op], limit, counter
    found = trip.stepped(counter)
    step = steps.get(found.variable) if found else None
    if not (isinstance(step, int) and step and trip.is_invariant(limit)):
        return None
    distance = apply("sub", *((limit, counter) if step > 0 else (counter, limit)))
    op, step = op if step > 0 else _MIRRORED[op], abs(step)
    if op == "ne":  # it may get there by way of wrapping, as from -8 up to 0
        distance = wrap(distance, "uint32") if found and "32" in found.variable.dtype else distance
        distance = wrap(distance, "uint64")
    elif op not in ("lt", "le"):
        return None
    later = apply("floordiv", apply("add", distance, step - (op != "le")), step)
    return apply("add", apply("max", later, 0), 1)
