"""Following a tensor map that a kernel copies with plain loads and stores, or with a bulk copy.

A register that may hold a map's first word gets a shadow, which holds the address that the word
was loaded from. A store of that register is then followed by a `TensorMapCopied`.
"""

from msgspec.structs import replace

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Rewriter
from warpsight.sim.ir.expr import Apply, Expr, Ref, parameter_map, variables
from warpsight.sim.ir.ops.op import Role
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.program import (
    Assign,
    Block,
    Program,
    Statement,
    blocks_of,
    operations,
    with_blocks,
)
from warpsight.sim.ir.slicing import gather, spread


def follow_map_copies(program: Program) -> Program:
    writers = [op for op in operations(program.body, ops.Op) if op.writes_map]
    if not (program.maps or program.maps_in_memory or writers):
        return program
    follower = _Follower(program, [op.operand("address")[0] for op in writers])
    if not any(map(follower.reads_map, operations(program.body, ops.Op))):
        return program
    return replace(
        program,
        body=follower.rewritten(),
        variable_count=follower.variable_count,
        variable_types=follower.types,
        array_sizes=follower.sizes,
    )


def _copied(value: Expr) -> Ref | None:
    """The register whose bits a value is, if it is only a move or a cast."""
    while isinstance(value, Apply) and value.op in ("and_", "signed"):
        value = value.args[0]
    return value if isinstance(value, Ref) else None


def _names_parameter(e: Expr) -> bool:
    if isinstance(e, int):
        return parameter_map(e) is not None
    return not isinstance(e, Ref) and any(map(_names_parameter, e.args))


class _Follower(Rewriter):
    def __init__(self, program: Program, written: list[Expr]) -> None:
        super().__init__(program.sites, program.variable_count)
        self.body, self.shadows = program.body, dict[int, int]()
        self.types, self.sizes = dict(program.variable_types), dict(program.array_sizes)
        self.pointers = Pointers(program.body, list(program.tensors))
        self.holders = self.pointers.into(*program.maps_in_memory, *written)
        self.to_parameter = gather(
            program.body, lambda s: (_names_parameter(s.value), variables(s.value))
        )

    def reads_parameter(self, op: ops.Op) -> bool:
        return isinstance(op, ops.Load) and (
            _names_parameter(op.addresses[0])
            or any(self.to_parameter[var] for var in variables(op.addresses[0]))
        )

    def reads_map(self, op: ops.Op) -> bool:
        return isinstance(op, ops.Load | ops.BulkLoad) and bool(
            self.reads_parameter(op) or self.pointers.touched_by(op, []) & self.holders
        )

    def rewritten(self) -> Block:
        loads = filter(self.reads_map, operations(self.body, ops.Load))
        loaded = {first.var for load in loads if (first := load.results[0])}

        def is_copy(s: Assign, marked: set[int]) -> bool:
            return bool((source := _copied(s.value)) and source.var in marked | loaded)

        for var in sorted(loaded | spread(self.body, is_copy)):
            self.shadows[var] = shadow = self.new_variable()
            self.types[shadow] = "int64"
            if (size := self.sizes.get(var, 1) * lanes_of(self.types.get(var, "int64"))) > 1:
                self.sizes[shadow] = size
        return self.block(self.body)

    def shadow(self, register: Ref | None) -> Ref | None:
        if register is None or register.var not in self.shadows:
            return None
        shadow = self.shadows[register.var]
        if shadow not in self.sizes:
            return Ref(shadow, None, "int64")
        is_own_type = bits_of(register.dtype) == bits_of(self.types[register.var])
        return Ref(shadow, register.index, "int64") if is_own_type else None

    def statement(self, s: Statement) -> None:
        if isinstance(s, Assign):
            self.assign(self.shadow(s.target), self.shadow(_copied(s.value)) or 0)
        if not isinstance(s, ops.Op):
            self.emit(with_blocks(s, [self.block(inner) for inner in blocks_of(s)]))
            return
        for position, result in enumerate(s.operands(Role.RESULT)):
            is_first_word = not position and self.reads_map(s)
            self.assign(self.shadow(result), s.operand("addresses")[0] if is_first_word else 0)
        if self.reads_parameter(s):  # as with any parameter, that takes no time
            for result in s.operands(Role.RESULT):
                self.assign(result, 0)
            return
        self.emit(s)
        if isinstance(s, ops.Store) and (source := self.shadow(_copied(s.values[0]))):
            self.emit(ops.TensorMapCopied(s.site, s.addresses[0], source))
        elif isinstance(s, ops.BulkLoad) and self.reads_map(s):
            self.emit(ops.TensorMapCopied(s.site, s.to, s.source))
