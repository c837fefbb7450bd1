"""Telling a kernel's variables apart: the integers that steer it, and its data.

The engine computes the first kind as it does for timing. The second lives in a register file.
"""

from collections.abc import Collection

from msgspec.structs import replace

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import Apply, Data, Expr, Ref, parts, variables
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops.op import Op, Role, names_of
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    If,
    Program,
    Statement,
    While,
    blocks_of,
    expressions_of,
    inputs_of,
    jumps,
    walk,
    with_blocks,
)
from warpsight.sim.ir.slicing import gather


def separate(program: Program, ignored: Collection[type]) -> tuple[Program, set[int]]:
    """The Program unrolled, and its variables that hold data. Each Ref to one has an index."""
    program = replace(program, body=_without(program.body, ignored))
    never = not_integers(program)
    tainted = _tainted(program.body, never)
    never |= tainted & program.array_sizes.keys()
    data = tainted - steering_variables(list(walk(program.body)), never)

    rewriter = _Separation(program, data, tainted)
    body = unroll(rewriter.block(program.body, False), {})
    return replace(program, body=body, variable_count=rewriter.variable_count), rewriter.data


def not_integers(program: Program) -> set[int]:
    """The variables that are floats or vectors, or are read as another type than their own."""
    every = (part for s in walk(program.body) for part in parts(*expressions_of(s)))
    return {
        ref.var
        for ref in every
        if isinstance(ref, Ref)
        and (
            is_float(ref.dtype)
            or lanes_of(ref.dtype) > 1
            or program.variable_types.get(ref.var, ref.dtype) != ref.dtype
        )
    }


def _without(block: Block, ignored: Collection[type]) -> Block:
    return tuple(
        s.without("extras")
        if isinstance(s, Op)
        else with_blocks(s, [_without(inner, ignored) for inner in blocks_of(s)])
        for s in block
        if type(s) not in ignored
    )


def _tainted(body: Block, floats: set[int]) -> set[int]:
    """The variables that may depend on what memory holds."""
    results = (r for s in walk(body) if isinstance(s, Op) for r in s.operands(Role.RESULT) if r)
    seeds = floats | {result.var for result in results}

    def sources(s: Assign) -> tuple[int, set[int]]:
        read = variables(*inputs_of(s))
        return bool(read & seeds) or any(isinstance(p, Data) for p in parts(s.value)), read

    return seeds | {var for var, mask in gather(body, sources).items() if mask}


def steering_variables(statements: list[Statement], never: set[int]) -> set[int]:
    """The integers from which conditions, addresses and counts are computed."""
    feeds: dict[int, list[Expr]] = {}
    todo: list[Expr] = []
    for s in statements:
        if isinstance(s, Assign):
            feeds.setdefault(s.target.var, []).append(s.value)
        else:
            todo += inputs_of(s)
        todo += (p.index for p in parts(*expressions_of(s)) if isinstance(p, Ref) and p.index)
    found: set[int] = set()
    while todo:
        if isinstance(expr := todo.pop(), Apply):
            todo += expr.args
        elif isinstance(expr, Ref) and expr.var not in found and expr.var not in never:
            found.add(expr.var)
            todo += feeds.get(expr.var, ())
    return found


class _Separation(Builder):
    def __init__(self, program: Program, data: set[int], tainted: set[int]) -> None:
        super().__init__(program.sites, program.variable_count)
        self.arrays, self.data, self.tainted = program.array_sizes, data, tainted

    def block(self, block: Block, endless: bool) -> Block:
        """`endless` says that only a `break` can leave the loop around it."""
        with self.nested() as statements:
            for s in block:
                self.site = s.site
                self.statement(s, endless)
        return tuple(statements)

    def statement(self, s: Statement, endless: bool) -> None:
        match s:
            case Assign():
                value = self.expr(s.value)
                if isinstance(value, Data) and s.target.var not in self.data:
                    value = wrap(value, s.target.dtype)  # it is only bits
                self.assign(self.ref(s.target), value)
            case Op():
                self.operation(s)
            case If():
                # Timing asks of such a branch whether the loop goes on. See `taint.py`.
                condition = self.condition(s, endless and jumps(s.then, "break"))
                sides = self.block(s.then, endless), self.block(s.otherwise, endless)
                self.emit(If(s.site, condition, *sides))
            case While():
                blocks = self.block(s.head, False), self.block(s.body, s.condition == 1)
                self.emit(While(s.site, blocks[0], self.condition(s, False), blocks[1]))
            case For():
                start, stop, step = map(self.expr, inputs_of(s))
                body = self.block(s.body, False)
                wanted = True if self._indexes_registers(body) else s.unroll
                self.emit(For(s.site, s.var, start, stop, step, body, wanted))
            case _:
                self.emit(s)

    def condition(self, s: If | While, inverted: bool) -> Expr:
        on_data = variables(s.condition) & self.tainted or any(
            isinstance(part, Data) for part in parts(s.condition)
        )
        condition = self.expr(s.condition)
        return Apply("decided", (condition, s.site, int(inverted))) if on_data else condition

    def operation(self, op: Op) -> None:
        """An operation's results are data. One that steers is then copied out."""
        copies: list[tuple[Ref, Expr]] = []

        def received(result: Ref | None) -> tuple[Ref | None, ...]:
            if result is None or result.var in self.data:
                return (result and self.ref(result),)
            dtypes = ["uint64"] * 2 if bits_of(result.dtype) > 64 else [result.dtype]
            words = tuple(Ref(self.new_variable(), 0, dtype) for dtype in dtypes)
            self.data.update(word.var for word in words)
            high = apply("lshift", words[1], 64) if words[1:] else 0
            copies.append((self.ref(result), wrap(apply("or_", words[0], high), result.dtype)))
            return words

        results = {
            name: tuple(word for result in getattr(op, name) for word in received(result))
            for name in names_of(type(op), Role.RESULT)
        }
        others = (role for role in Role if role != Role.RESULT)
        self.emit(replace(op.mapped(self.expr, *others), **results))
        for target, value in copies:
            self.assign(target, value)

    def expr(self, e: Expr) -> Expr:
        if isinstance(e, int):
            return e
        return self.ref(e) if isinstance(e, Ref) else replace(e, args=tuple(map(self.expr, e.args)))

    def ref(self, ref: Ref) -> Ref:
        index = self.expr(ref.index or 0)
        if ref.var in self.data:
            return Ref(ref.var, index, ref.dtype)
        return Ref(ref.var, index if ref.var in self.arrays else None)

    def _indexes_registers(self, body: Block) -> bool:
        """Such a loop must be unrolled for a register to have a fixed place."""
        refs = (p for s in walk(body) for p in parts(*expressions_of(s)) if isinstance(p, Ref))
        return any(ref.var in self.data and not isinstance(ref.index, int) for ref in refs)
