"""Which values can differ between lanes or be unknown, so that all others stay plain ints."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import count
from operator import or_

from warpsight.sim.ir.expr import Apply, Data, Expr, Ref, parts, variables
from warpsight.sim.ir.operators import CONTEXT, ELECT, UNCHANGING
from warpsight.sim.ir.ops import IntegerWrite, Op
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    If,
    Jump,
    Statement,
    blocks_of,
    inputs_of,
    operations,
    walk,
)
from warpsight.sim.ir.slicing import gather, spread

Scope = tuple[Statement, ...]  # the branches and loops around a statement, outermost first
_MAY_BE_UNKNOWN = ("read", "replaced", "phase_done")


def _scoped(block: Block, scope: Scope = ()) -> Iterator[tuple[Statement, Scope]]:
    for s in block:
        yield s, scope if isinstance(s, If | For) or not blocks_of(s) else (*scope, s)
        for side, inner in enumerate(blocks_of(s)):
            # The two sides of a branch run with different lanes, so they are different scopes.
            is_else = isinstance(s, If) and side
            other = If(s.site, Apply("eq", (*inputs_of(s), 0)), inner) if is_else else s
            yield from _scoped(inner, (*scope, other))


class _LaterReads:
    """The variables that may be read outside each side of a branch, once that side has begun."""

    def __init__(self, body: Block) -> None:
        self._reads: dict[int, int] = {}  # by a statement's id, with a bit for each variable
        self._later: dict[int, int] = defaultdict(int)  # by a side's id
        self._note(body, 0)

    def has(self, side: Block, var: int) -> bool:
        return bool(self._later[id(side)] >> var & 1)

    def _note(self, block: Block, later: int) -> None:
        for s in reversed(block):
            if isinstance(s, If):
                self._later[id(s.then)] |= later | self._of(s.otherwise)
                self._later[id(s.otherwise)] |= later
            repeated = 0 if isinstance(s, If) else self._of((s,))
            for inner in blocks_of(s):
                self._note(inner, later | repeated)
            later |= self._of((s,))

    def _of(self, block: Block) -> int:
        found = 0
        for s in block:
            if id(s) not in self._reads:
                own = sum(1 << var for var in variables(*inputs_of(s)))
                self._reads[id(s)] = reduce(or_, map(self._of, blocks_of(s)), own)
            found |= self._reads[id(s)]
        return found


def _loads_behind(body: Block) -> dict[int, int]:
    """For each variable, a mask of the loads that it comes from."""
    numbers = count()

    def sources(s: Assign) -> tuple[int, set[int]]:
        loads = any(isinstance(part, Apply) and part.op == "read" for part in parts(s.value))
        return (1 << next(numbers), set()) if loads else (0, variables(s.value))

    return gather(body, sources)


class Divergence:
    def __init__(self, body: Block) -> None:
        self.unknown = spread(body, lambda s, marked: self._is_unknown(s.value, marked))
        self._loads, self._later_reads = _loads_behind(body), _LaterReads(body)
        self.varying: set[int] = set()
        self.blended: set[int] = set()  # ids of the assignments that must spare inactive lanes
        placed = list(_scoped(body))
        self._readers: dict[int, list[Scope]] = {}
        for s, scope in placed:
            for var in variables(*inputs_of(s)):
                self._readers.setdefault(var, []).append(scope)
        writes: Counter[int] = Counter()
        for s, scope in placed:
            if isinstance(s, Assign | For):
                repeats = isinstance(s, For) or not all(isinstance(outer, If) for outer in scope)
                writes[s.var if isinstance(s, For) else s.target.var] += 1 + repeats
        self._changing = {var for var, times in writes.items() if times > 1}
        while self._widen(placed):
            pass

    def _widen(self, placed: list[tuple[Statement, Scope]]) -> bool:
        before = len(self.varying) + len(self.blended)
        diverges: dict[int, bool] = {}
        for s, scope in placed:
            if isinstance(s, For) and any(map(self.varies, inputs_of(s))):
                self.varying.add(s.var)
            elif isinstance(s, Assign):
                for outer in scope:
                    if id(outer) not in diverges:
                        diverges[id(outer)] = self._diverges(outer)
                    if diverges[id(outer)] and not self._is_private(s.target.var, outer):
                        self.blended.add(id(s))
                    if isinstance(outer, If) and outer.condition == ELECT:
                        break  # one lane cannot diverge any further
                if id(s) in self.blended or self.varies(s.value):
                    self.varying.add(s.target.var)
        return len(self.varying) + len(self.blended) > before

    def _diverges(self, s: Statement) -> bool:
        """Whether only some lanes may run a statement's inside."""
        if any(map(self.varies, inputs_of(s))):
            return True
        if isinstance(s, If):
            return False
        branches = (b for b in walk((s,)) if isinstance(b, If) and self.varies(b.condition))
        return any(isinstance(inner, Jump) for b in branches for inner in walk((b,)))

    def _is_private(self, var: int, outer: Statement) -> bool:
        """Whether the lanes that skip a branch never read `var` again."""
        if not isinstance(outer, If):
            return False
        if not self._later_reads.has(outer.then, var):
            return True
        # In a loop, it must be read only inside a branch that the same lanes take every time.
        if variables(outer.condition) & self._changing:
            return False
        return all(any(s is outer for s in scope) for scope in self._readers.get(var, ()))

    def varies(self, expr: Expr) -> bool:
        match expr:
            case Ref():
                return expr.var in self.varying
            case Apply(op="shuffle", args=(value, source)):
                return self.varies(value) and self.varies(source)
            case Apply(op="reduce", args=(_, _, members)):
                return self.varies(members)
            case Data():
                return any(map(self.varies, expr.args))
            case Apply() if expr.op != "ballot":
                return CONTEXT.get(expr.op, False) or any(map(self.varies, expr.args))
        return False

    def is_fixed(self, expr: Expr) -> bool:
        """Whether a value stays the same for as long as its warp lives."""
        return all(
            part.var not in self._changing
            if isinstance(part, Ref)
            else isinstance(part, Apply) and (part.op in UNCHANGING or part.op not in CONTEXT)
            for part in parts(expr)
        )

    def can_be_guessed(self, branch: If) -> bool:
        """Not if the value that it tests is also an address in it: only one side could run."""
        inside = (op for op in operations((branch,), Op) if not isinstance(op, IntegerWrite))
        used = variables(*(arg for op in inside for arg in inputs_of(op)))
        tested = variables(branch.condition)
        return not any(self._loads[a] & self._loads[b] for a in tested for b in used)

    def may_be_unknown(self, expr: Expr) -> bool:
        return self._is_unknown(expr, self.unknown)

    @staticmethod
    def _is_unknown(expr: Expr, unknown: set[int]) -> bool:
        return any(
            part.var in unknown
            if isinstance(part, Ref)
            else not isinstance(part, Apply) or part.op in _MAY_BE_UNKNOWN
            for part in parts(expr)
        )
