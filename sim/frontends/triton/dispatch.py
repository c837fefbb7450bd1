"""Triton's dispatch of specialised warps, as a branch on the warp's number.

The extra warps loop: they meet the others at barrier 1, read from shared memory which partition to
run and the values that it captures, and jump there. If the others always tell them the same, the
loop is written out with those answers, and each warp's work is known without running the rest.
"""

from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import TypeGuard

from msgspec.structs import replace

from warpsight.sim.frontends.ptx.folding import folded
from warpsight.sim.frontends.ptx.variables import Definitions
from warpsight.sim.ir import ops
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import OFFSET_MASK, Apply, Expr, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Assign, Block, If, Program, Statement, While, operations

_BARRIER = 1
Stored = dict[tuple[int, int], Expr]  # by offset in shared memory and size


def write_out_dispatch(program: Program) -> Program:
    """A Program with no such loop, or one whose answers vary, comes back as it is."""
    for position, split in enumerate(program.body):
        if isinstance(split, If) and (new := _Dispatch(program).written_out(split)):
            return replace(
                program, body=(*program.body[:position], new, *program.body[position + 1 :])
            )
    return program


def _is_meeting(s: Statement) -> bool:
    return isinstance(s, ops.BarSync) and s.barrier == _BARRIER


def _reads_state(s: Statement) -> TypeGuard[ops.Load]:
    return isinstance(s, ops.Load) and s.space == "shared" and s.width == 1


def _is_worker_loop(s: Statement) -> TypeGuard[While]:
    return isinstance(s, While) and any(map(_is_meeting, s.head)) and any(map(_reads_state, s.head))


class _Dispatch:
    def __init__(self, program: Program) -> None:
        self.program = program

    def written_out(self, split: If) -> If | None:
        workers, default = split.then, split.otherwise
        if not any(map(_is_worker_loop, workers)):
            workers, default = default, workers
        if not (loops := [s for s in workers if _is_worker_loop(s)]):
            return None
        meetings = [s for s in operations(default, ops.BarSync) if _is_meeting(s)]
        if len(meetings) != sum(map(_is_meeting, default)):  # some are in a loop or a branch
            return None
        self.definitions, loop = Definitions(self.program.body), loops[0]
        then_warps = [w for w in range(self.program.warps) if self.value(split.condition, w)]
        warps = [
            w for w in range(self.program.warps) if (w in then_warps) == (workers is split.then)
        ]
        # A partition takes three meetings: to start, to hand the captures back, and to end.
        trips = [self.trip(loop, warps, stored) for stored in list(self.messages(default))[::3]]
        if not all(trips):
            return None
        at = next(at for at, s in enumerate(workers) if s is loop)
        new = (*workers[:at], *(s for trip in trips for s in trip), *workers[at + 1 :])
        return replace(split, **{"then" if workers is split.then else "otherwise": new})

    def value(self, e: Expr, warp: int) -> Expr:
        """As far as it follows from the warp's number."""
        if isinstance(e, Ref) and e.var in self.definitions.of:
            return self.value(self.definitions.of[e.var].value, warp)
        if isinstance(e, Apply):
            args = (self.value(arg, warp) for arg in e.args)
            return (
                {"warp": warp, "rank": 0}[e.op] if e.op in ("warp", "rank") else apply(e.op, *args)
            )
        return e

    def places(self, op: ops.Load | ops.Store, count: int, warp: int) -> list[tuple[int, int]]:
        address, size = self.value(op.addresses[0], warp), op.width // count
        if not isinstance(address, int) or op.space != "shared":
            return []
        return [((address & OFFSET_MASK) + at * size, size) for at in range(count)]

    def messages(self, default: Block) -> Iterator[Stored]:
        """What the default warps have stored since the meeting before, at each meeting."""
        stored: Stored = {}
        for s in default:
            if isinstance(s, ops.Store):
                stored |= zip(self.places(s, len(s.values), 0), s.values, strict=False)
            elif _is_meeting(s):
                yield stored
                stored = {}

    def trip(self, loop: While, warps: list[int], stored: Stored) -> Block:
        """One branch for each run of warps that are told the same, or () if that is not known."""
        read = next(s for s in loop.head if _reads_state(s))
        (result,), at = read.results, loop.head.index(read) + 1
        states = [_found(stored, *self.places(read, 1, warp)) for warp in warps]
        if not result or not all(isinstance(state, int) for state in states):
            return ()
        branches: Block = ()
        for state, run in groupby(zip(states, warps, strict=True), key=lambda pair: pair[0]):
            told = Assign(read.site, result, state or 0)
            # Folding leaves only this state's side of each branch.
            chosen = folded(self.program, (told, *loop.head[at:]))
            own = (
                *loop.head[: at - 1],
                replace(read, results=(None,)),
                *self.with_captures(chosen, stored),
            )
            first = apply("ge", Apply("warp"), min(warp for _, warp in run))
            branches = (If(read.site, first, own, branches),) if branches else own
        return branches

    def with_captures(self, partition: Block, stored: Stored) -> Iterator[Statement]:
        """Each captured value that follows from the block's index is computed again."""
        start = len(list(takewhile(lambda s: not _is_meeting(s), partition)))
        for s in partition[:start]:
            if not isinstance(s, ops.Load):
                yield s
                continue
            again: list[Statement] = []
            results = list(s.results)
            for at, place in enumerate(self.places(s, len(results), 0)):
                value, result = _found(stored, place), results[at]
                behind = None if value is None else self.definitions.behind(value)
                if result and value is not None and behind is not None:
                    bits = wrap(value, f"uint{8 * place[1]}")
                    again += [*behind, Assign(s.site, result, wrap(bits, result.dtype))]
                    results[at] = None
            yield from (replace(s, results=tuple(results)), *again)
        yield from partition[start:]


def _found(stored: Stored, place: tuple[int, int] = (-1, 0)) -> Expr | None:
    """A compiler joins narrow stores into wide ones."""
    for (start, size), value in stored.items():
        if start <= place[0] and sum(place) <= start + size:
            part = apply("rshift", value, 8 * (place[0] - start))
            return part if size == place[1] else wrap(part, f"uint{8 * place[1]}")
    return None
