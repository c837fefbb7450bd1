"""Giving every access to a register a place that is known before the kernel runs."""

from msgspec.structs import replace

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.expr import Expr, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops.op import Op, Role, names_of
from warpsight.sim.ir.program import (
    Assign,
    Block,
    Program,
    Statement,
    blocks_of,
    with_blocks,
    with_inputs,
)
from warpsight.sim.values.lowering.steps import MoveIndexed


def width_of(dtype: str) -> int:
    return bits_of(dtype) * lanes_of(dtype)


def fix_places(program: Program, data: set[int]) -> Program:
    """A value of over 64 bits is moved as words, and an array with a computed index is read and
    written through a variable of its own. Those are added to `data`."""
    rewriter = _Places(program, data)
    body = rewriter.block(program.body)
    types, sizes, count = rewriter.types, rewriter.sizes, rewriter.variable_count
    return replace(
        program, body=body, variable_types=types, array_sizes=sizes, variable_count=count
    )


class _Places(Builder):
    def __init__(self, program: Program, data: set[int]) -> None:
        super().__init__(program.sites, program.variable_count)
        self.data, self.after = data, list[Statement]()
        self.types, self.sizes = dict(program.variable_types), dict(program.array_sizes)
        for var in data & self.types.keys():
            if bits_of(own := self.types[var]) > 64:
                self.types[var] = f"uint32x{width_of(own) // 32}"

    def block(self, block: Block) -> Block:
        with self.nested() as statements:
            for s in block:
                self.site = s.site
                self.statement(with_blocks(s, [self.block(inner) for inner in blocks_of(s)]))
                statements += self.after
                self.after = []
        return tuple(statements)

    def statement(self, s: Statement) -> None:
        if isinstance(s, Assign):
            targets, values = self.words(s.target), self.words(s.value)
            if s.target.var not in self.data:
                targets, values = (s.target,), (s.value,)
            if len(targets) != len(values):
                raise self.refuse(f"the values of a {s.target.dtype}")
            for target, value in zip(targets, values, strict=True):
                self.assign(self.written(target), self.read(value))
        elif isinstance(s, Op):
            split = {
                name: tuple(word for each in getattr(s, name) for word in self.words(each))
                for name in names_of(type(s), Role.SOURCE, Role.RESULT)
            }
            s = replace(s, **split).mapped(self.read, *(set(Role) - {Role.RESULT}))
            self.emit(s.mapped(self.written, Role.RESULT))
        else:
            self.emit(with_inputs(s, self.read))

    def words(self, e: Expr) -> tuple[Expr, ...]:
        if not isinstance(e, Ref) or e.var not in self.data or width_of(e.dtype) <= 64:
            return (e,)
        count, first = width_of(e.dtype) // 32, apply("mul", e.index or 0, bits_of(e.dtype))
        self.types.setdefault(e.var, f"uint32x{count}")
        first = apply("floordiv", first, 32)
        return tuple(Ref(e.var, apply("add", first, word), "uint32") for word in range(count))

    def read(self, e: Expr) -> Expr:
        if isinstance(e, int):
            return e
        if not isinstance(e, Ref):
            return replace(e, args=tuple(map(self.read, e.args)))
        ref, moves = self._placed(e, writes=False)
        self.out += moves
        return ref

    def written(self, e: Expr) -> Ref:
        if not isinstance(e, Ref):
            return e  # type: ignore[return-value]  # a sink
        ref, moves = self._placed(e, writes=True)
        self.after += moves
        return ref

    def _placed(self, ref: Ref, writes: bool) -> tuple[Ref, list[Statement]]:
        if isinstance(ref.index, int | None):
            return ref, []
        if ref.var not in self.data:
            return replace(ref, index=self.read(ref.index)), []
        own = self.types[ref.var]
        if width_of(ref.dtype) % bits_of(own):
            raise self.refuse(f"a computed index into registers that are read as {ref.dtype}")
        first = apply(
            "floordiv", apply("mul", self.read(ref.index), bits_of(ref.dtype)), bits_of(own)
        )
        copy, count = self.new_variable(), width_of(ref.dtype) // bits_of(own)
        self.data.add(copy)
        self.types[copy] = f"uint{bits_of(own)}x{count}"
        first = self.keep(first) if writes else first
        moves = (
            MoveIndexed(self.site, apply("add", first, i), ref.var, copy, i, writes)
            for i in range(count)
        )
        return Ref(copy, 0, ref.dtype), list(moves)
