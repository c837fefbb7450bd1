"""Lowering a Program's data, one line of straight code after another.

Within a line, an assignment only changes which node of the graph a variable names. Nodes are
computed at *stops*: before an operation that needs one, and at the line's end, where variables get
their values back. An operation's registers become slots of the register file.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from warpsight.sim.errors import InputError
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import Apply, Data, Expr, Missing, Ref, parts
from warpsight.sim.ir.operators import CONTEXT
from warpsight.sim.ir.ops.op import INPUTS, Op, Role, names_of
from warpsight.sim.ir.program import (
    Assign,
    Block,
    Jump,
    Program,
    Statement,
    While,
    blocks_of,
    expressions_of,
    inputs_of,
    walk,
    with_blocks,
    with_inputs,
    written,
)
from warpsight.sim.ir.slicing import slice_block
from warpsight.sim.values.faults import no_rule
from warpsight.sim.values.lowering import rules
from warpsight.sim.values.lowering.graph import Node
from warpsight.sim.values.lowering.line import Line, RegisterFile
from warpsight.sim.values.lowering.places import fix_places
from warpsight.sim.values.lowering.stage import Ints
from warpsight.sim.values.lowering.steering import separate
from warpsight.sim.values.lowering.steps import Compute, MoveIndexed, ToRegister

_READ = Role.SOURCE, Role.ACCUMULATOR


@dataclass
class Lowered:
    program: Program
    slots: int  # of a warp
    poison: list[int]  # what the first slots, those of variables, hold at the start
    height: int  # the most scratch rows that a stage needs


def lower(decoded: Program, ignored: Collection[type]) -> Lowered:
    """Operations of the `ignored` kinds change no value, and are left out."""
    program, data = separate(decoded, ignored)
    program = fix_places(program, data)
    lowering = _Lowering(program, data)
    body = lowering.block(program.body)
    stages = {stage for line in lowering.lines for stage in line.schedule(lowering.file.outlive)}
    body = slice_block(body, lambda s: not isinstance(s, Compute) or s.stage in stages, True)
    for s in walk(body):
        for part in parts(*inputs_of(s)):
            if isinstance(part, Missing):
                raise lowering.lacks(part, s.site)
    slots = max(line.next_slot for line in lowering.lines)
    height = max((stage.height for stage in stages), default=0)
    return Lowered(replace(program, body=body), slots, lowering.file.poison, height)


class _Lowering(Builder):
    def __init__(self, program: Program, data: set[int]) -> None:
        super().__init__(program.sites, program.variable_count)
        self.data, self.file = data, RegisterFile(program, data)
        self.line = Line(self.file)
        self.lines = [self.line]

    def block(self, block: Block) -> Block:
        with self.nested() as statements:
            for s in block:
                self.site = s.site
                self.statement(s)
                self.line.forget_integers(written((s,)) - self.data)
            self.end_line()
        return tuple(statements)

    def end_line(self) -> None:
        self.emit(Compute(self.site, self.line.stop()))
        self.line = Line(self.file)
        self.lines.append(self.line)

    def statement(self, s: Statement) -> None:
        if isinstance(s, Assign) and s.target.var in self.data:
            self.line.write(s.target, self.node(s.value, s.target.dtype))
        elif isinstance(s, Assign):
            index = s.target.index and self.integer(s.target.index)
            self.assign(replace(s.target, index=index), self.integer(s.value))
        elif isinstance(s, MoveIndexed):
            index = self.held(s.index)
            self.end_line()
            (first, size), (copy, _) = map(self.file.whole, (s.array, s.copy))
            self.emit(replace(s, index=index, array=first, copy=copy, size=size))
        elif isinstance(s, Op):
            self.operation(s)
        elif not any(map(self._needs_own_line, walk((s,)))):
            self.emit(s)
        else:
            if isinstance(s, While) and self.has_data(s.condition):
                outcome = self.temporary()
                s = While(s.site, (*s.head, Assign(s.site, outcome, s.condition)), outcome, s.body)
            s = with_inputs(s, self.held)
            self.end_line()
            self.emit(with_blocks(s, [self.block(inner) for inner in blocks_of(s)]))

    def _needs_own_line(self, s: Statement) -> bool:
        has_registers = isinstance(s, Op) and bool(names_of(type(s), *_READ, Role.RESULT))
        moves = isinstance(s, Jump | MoveIndexed) or has_registers
        return moves or any(map(self.has_data, expressions_of(s)))

    def operation(self, op: Op) -> None:
        """Its registers become arrays of slots."""
        op = op.mapped(self.integer, *INPUTS)
        read = {
            name: list(map(self.node, getattr(op, name))) for name in names_of(type(op), *_READ)
        }
        self.slots([node for nodes in read.values() for node in nodes])
        slots = {name: self.slots(nodes) for name, nodes in read.items()}
        for name in names_of(type(op), Role.RESULT):
            results = getattr(op, name)
            leaves = [self.line.leaf(self._result_bits(op, len(results))) for _ in results]
            slots[name] = self.slots(leaves)
            for result, leaf in zip(results, leaves, strict=True):
                if result is not None:
                    self.line.write(result, leaf)
        self.emit(replace(op, **slots))

    def _result_bits(self, op: Op, results: int) -> int | None:
        if isinstance(op, ops.Load | ops.CoherentLoad | ops.Atomic):
            return None if getattr(op, "signed", False) else 8 * op.width // results
        return 32

    def slots(self, nodes: list[Node]) -> Ints:
        """Where these values are, once the next statement runs."""
        if self.line.want(nodes):
            self.emit(Compute(self.site, self.line.stop()))
        return np.array([node.slot for node in nodes], np.int64)

    # From data to integers that steer, and back

    def has_data(self, e: Expr) -> bool:
        return any(
            isinstance(part, Data) or (isinstance(part, Ref) and part.var in self.data)
            for part in parts(e)
        )

    def held(self, e: Expr) -> Expr:
        """A steering value that is taken before the line ends, and its slots are used again."""
        return self.keep(self.integer(e)) if self.has_data(e) else e

    def integer(self, e: Expr) -> Expr:
        if isinstance(e, int) or not self.has_data(e):
            return e
        if isinstance(e, Ref) and e.var not in self.data:
            return replace(e, index=self.integer(e.index or 0))
        if isinstance(e, Apply | Missing):
            return replace(e, args=tuple(map(self.integer, e.args)))
        node = self.node(e)
        if node.value is not None:
            return node.value
        value = Apply("register", (int(self.slots([node])[0]),))
        return wrap(value, "uint64") if node.bits == 64 else value

    def node(self, e: Expr, into: str = "") -> Node:
        """`into` is the type of the register that gets it, if one does."""
        line = self.line
        if isinstance(e, int):
            return line.graph.constant(e)
        if isinstance(e, Ref) and e.var in self.data:
            return line.read(e)
        if isinstance(e, Missing):
            return Node(self.lacks(e, self.site))
        is_context = isinstance(e, Apply) and e.op in CONTEXT
        if isinstance(e, Ref) or (is_context and not self.has_data(e)):
            if e not in line.integers:
                value = self.integer(e)
                line.integers[e] = leaf = line.leaf(None)
                self.emit(ToRegister(self.site, value, leaf.slot or 0))
            return line.integers[e]
        args = list(map(self.node, e.args))
        if isinstance(e, Data):
            made = rules.computed(line.graph, e, args, into)
        elif is_context:
            made = rules.across_lanes(line.graph, e, args, self.node(Apply("active")))
        else:
            made = line.graph.apply(e.op, *args)
        if made is None:
            raise self.no_rule(e)
        return made

    def lacks(self, missing: Missing, site: int) -> InputError:
        return InputError(f"The statement at {self.sites.get(site)} needs {missing.why}.")

    def no_rule(self, e: Data | Apply) -> InputError:
        modifiers = e.modifiers if isinstance(e, Data) else ()
        if e.op == "scalar":
            name = modifiers[0]
            return self.lacks(Missing(f"the value of {name!r}. Give it as {name}=VALUE"), self.site)
        return no_rule(".".join([e.op.removeprefix("ptx."), *modifiers]), self.sites.get(self.site))
