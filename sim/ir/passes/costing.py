"""Counting a kernel's arithmetic into Work, placed where ptxas would run it.

Each expression node is one instruction. Moves are free, equal expressions are computed
once, and what does not change in a loop is computed before it. An instruction runs just before
the first operation that needs its result, or else at the end of its stretch of straight code.
"""

from collections import ChainMap, Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from warpsight.sim.ir.expr import Apply, Data, Expr, Ref, parts, variables
from warpsight.sim.ir.ops import Op, StoreInteger
from warpsight.sim.ir.ops.op import Role
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    If,
    Site,
    Statement,
    While,
    Work,
    blocks_of,
    inputs_of,
    walk,
    with_blocks,
    written,
)

SPACES = ("shared", "global", "tmem", "mma")
MAX_PREDICATED = 8  # a branch with so few assignments becomes predicated instructions
Chain = tuple[int, int, int]  # dependent instructions; the special ones and the shuffles of those


def rank(chain: Chain) -> int:
    """Roughly how slow it is, only to choose the slowest. The GPU file says what that one takes."""
    return chain[0] + 3 * chain[1] + 5 * chain[2]


@dataclass(eq=False)
class Value:
    """The result of one instruction."""

    unit: str = ""
    inputs: "tuple[Value, ...]" = ()
    loop_depth: int = 0  # of the innermost loop in which it changes
    site: int = -1
    placed: bool = False


@dataclass
class Costing:
    sites: dict[int, Site]
    spaces_of: dict[int, str]  # the variables that loads write
    registers: dict[int, dict[Expr | None, Value]] = field(default_factory=dict)
    changed_at: dict[int, int] = field(default_factory=dict)  # loop depth, by variable
    computed: ChainMap[object, Value] = field(default_factory=ChainMap)
    pending: list[Value] = field(default_factory=list)
    loop_depth: int = 0

    def block(self, block: Block) -> Block:
        self.computed = self.computed.new_child()
        out = (*self._straight(block), *self._place(self.pending, -1))
        self.computed = self.computed.parents
        return out

    def _straight(self, block: Block) -> Block:
        out: list[Statement] = []
        for s in block:
            if isinstance(s, Assign) or _is_predicated(s, with_accesses=False):
                self._assignments(s)
                if self.pending and self.pending[-1].unit == "shuffle":
                    # It ends a reduction, which what follows needs whole, so they do not overlap.
                    out += self._place(self.pending[-1:], s.site)
            else:
                data = s.operands(Role.SOURCE) if isinstance(s, Op) else ()
                inputs = [self._value(expr, s.site) for expr in (*inputs_of(s), *data)]
                guarded = _is_predicated(s, with_accesses=True)
                permeable = guarded or (isinstance(s, Op) and s.permeable)
                out += self._place(inputs if permeable else inputs + self.pending, s.site)
                if guarded:
                    s = with_blocks(s, [self._straight(side) for side in blocks_of(s)])
                elif isinstance(s, If):
                    s = self._branch(s)
                elif isinstance(s, For | While):
                    *before, s = self._loop(s)
                    out += before
            out.append(s)
        return tuple(out)

    def _assignments(self, statement: Statement) -> None:
        for s in walk((statement,)):
            value = self._value(inputs_of(s)[0], s.site)
            if isinstance(s, Assign):
                if isinstance(s.target.index, int | None):
                    self.registers.setdefault(s.target.var, {})[s.target.index] = value
                else:
                    self._forget({s.target.var})

    def _forget(self, variables: set[int]) -> None:
        """Which instruction made each value is forgotten, but not a load that is still to come."""
        for var in variables:
            for load in self._loads_awaited({var}):
                self.spaces_of.setdefault(var, load.unit)
            self.registers.pop(var, None)
            self.changed_at[var] = self.loop_depth

    def _loads_awaited(self, variables: Iterable[int]) -> list[Value]:
        """The loads that nothing has waited for, and that these variables hold or copy."""
        values = [value for var in variables for value in self.registers.get(var, {}).values()]
        found, seen = [], set()
        while values:
            if not (value := values.pop()).placed and value not in seen:
                seen.add(value)
                found += [value] * (value.unit in SPACES)
                values += value.inputs
        return found

    def _branch(self, branch: If) -> Statement:
        changed, sides = written((branch,)), []
        for side in blocks_of(branch):
            self._forget(changed)
            sides.append(self.block(side))
        self._forget(changed)
        return with_blocks(branch, sides)

    def _loop(self, loop: For | While) -> list[Statement]:
        """A copy of a load that a trip starts from is waited for before that trip."""
        changed = written((loop,))
        carried = sorted(changed & _read_before_written((loop,)) - self.spaces_of.keys())
        before, blocks = self._place(self._loads_awaited(carried), loop.site), []
        self.loop_depth += 1
        for block in blocks_of(loop):
            self._forget(changed)
            blocks.append(self.block(block))
        blocks[-1] += tuple(self._place(self._loads_awaited(carried), loop.site))
        self.loop_depth -= 1
        self._forget(changed)
        return [*before, with_blocks(loop, blocks)]

    def _value(self, expr: Expr, site: int) -> Value:
        if isinstance(expr, int):
            return self.computed.setdefault(expr, Value())
        if isinstance(expr, Ref):
            held = self.registers.setdefault(expr.var, {})
            if expr.index not in held:
                depth = self.changed_at.get(expr.var, self.loop_depth)
                held[expr.index] = Value(self.spaces_of.get(expr.var, ""), (), depth)
            return held[expr.index]
        inputs = tuple(self._value(arg, site) for arg in expr.args)
        if expr.unit == "copy":  # no register holds it
            return Value()
        if expr.unit in (*SPACES, "tensor"):
            return Value(expr.unit, (), self.loop_depth)
        key: object = object()  # nothing is known to equal a Missing
        if isinstance(expr, Apply):
            key = expr.op, inputs
        elif isinstance(expr, Data):
            key = expr.op, expr.dtype, expr.modifiers, inputs
        if key not in self.computed:
            depth = max((value.loop_depth for value in inputs), default=0)
            unit = expr.unit if depth >= self.loop_depth else ""
            self.computed[key] = value = Value(unit, inputs, depth, site)
            if unit:
                self.pending.append(value)
        return self.computed[key]

    def _place(self, wanted: list[Value], site: int) -> list[Work]:
        """The Work that computes `wanted` and all that it needs, less what is already done."""
        depths: dict[Value, Chain] = {}
        units: Counter[str] = Counter()
        weights: Counter[int] = Counter()
        stack = list(wanted)
        while stack:
            value = stack[-1]
            if unseen := [v for v in value.inputs if not v.placed and v not in depths]:
                stack += unseen
                continue
            stack.pop()
            if value.placed or value in depths:
                continue
            unit = value.unit
            own = int(unit not in ("", "tensor", *SPACES)), unit == "special", unit == "shuffle"
            before = _slowest(depths[v] for v in value.inputs if v in depths)
            depths[value] = before[0] + own[0], before[1] + own[1], before[2] + own[2]
            units[unit] += 1
            weights[value.site] += rank(own)
        for value in depths:
            value.placed = True
        self.pending = [value for value in self.pending if not value.placed]
        depth, special, shuffles = _slowest(depths.values())
        work = Work(
            self._busiest(weights) if weights.total() else site,
            alu=units["alu"] + units["shuffle"],
            fma=units["fma"],
            packed=units["packed"],
            convert=units["convert"] + (units["half convert"] + 1) // 2,
            special=units["special"],
            depth=depth,
            slow=(special, shuffles),
            needs=tuple(space for space in SPACES if units[space]),
            shuffles=units["shuffle"],
        )
        return [work] if work.depth or work.needs else []

    def _busiest(self, weights: Counter[int]) -> int:
        """The first site on the source line that has most of the work."""
        by_line: Counter[Site | None] = Counter()
        for site, weight in weights.items():
            by_line[self.sites.get(site)] += weight
        line = by_line.most_common(1)[0][0]
        return min(site for site in weights if self.sites.get(site) == line)


def _slowest(chains: Iterable[Chain]) -> Chain:
    return max(chains, key=rank, default=(0, 0, 0))


def _read_before_written(block: Block) -> set[int]:
    read: set[int] = set()
    assigned: set[int] = set()
    for s in walk(block):
        sources = s.operands(Role.SOURCE) if isinstance(s, Op) else ()
        read |= variables(*inputs_of(s), *sources) - assigned
        if isinstance(s, Assign) and s.target.index is None:
            assigned.add(s.target.var)
    return read


def _is_predicated(statement: Statement, with_accesses: bool) -> bool:
    """Whether it is a short branch with only assignments, and maybe loads and stores."""
    if not isinstance(statement, If):
        return False
    inside = (s for s in walk((statement,)) if not (with_accesses and isinstance(s, StoreInteger)))
    first = list(islice(inside, MAX_PREDICATED + 1))
    return len(first) <= MAX_PREDICATED and all(
        with_accesses and s.predicable if isinstance(s, Op) else isinstance(s, Assign | If)
        for s in first
    )


def add_work(body: Block, sites: dict[int, Site]) -> Block:
    spaces_of = {
        s.target.var: part.unit
        for s in walk(body)
        if isinstance(s, Assign)
        for part in parts(s.value)
        if not isinstance(part, Ref) and part.unit in SPACES
    }
    return Costing(sites, spaces_of).block(body)
