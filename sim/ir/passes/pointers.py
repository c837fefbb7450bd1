"""Which tensors an address can point into. A set of tensors is a mask, with bit i for number i."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from warpsight.sim.ir.expr import TENSOR_SHIFT, Apply, Expr, Ref
from warpsight.sim.ir.ops import Op, TensorMapReplace
from warpsight.sim.ir.program import Block, operations
from warpsight.sim.ir.slicing import gather
from warpsight.sim.launch import TensorMap

READS = ("read", "replaced")  # the operators whose first argument is an address


class Pointers:
    def __init__(self, body: Block, tensors: Sequence[str]) -> None:
        self.body, self.tensors = body, list(tensors)
        self._of_variable = gather(body, lambda s: self._sources(s.value))

    def _sources(self, expr: Expr) -> tuple[int, set[int]]:
        mask, read, todo = 0, set(), [expr]
        while todo:
            part = todo.pop()
            if isinstance(part, int):
                # To the nearest, because an offset may be negative.
                number = (part + (1 << TENSOR_SHIFT - 1) >> TENSOR_SHIFT) - 1
                mask |= 1 << number if 0 <= number < len(self.tensors) else 0
            elif isinstance(part, Ref):
                read.add(part.var)
            elif not (isinstance(part, Apply) and part.op in READS):
                todo += part.args
        return mask, read

    def into(self, *addresses: Expr) -> int:
        mask, read = self._sources(Apply("", addresses))
        for var in read:
            mask |= self._of_variable[var]
        return mask

    @cached_property
    def _remapped(self) -> int:
        """The tensors at which the kernel points its maps."""
        edits = operations(self.body, TensorMapReplace)
        return self.into(*(edit.value for edit in edits if edit.field == "global_address"))

    def mask_of(self, names: Iterator[str] | Sequence[str]) -> int:
        return sum(1 << self.tensors.index(name) for name in set(names))

    def names_of(self, mask: int) -> list[str]:
        return [name for number, name in enumerate(self.tensors) if mask >> number & 1]

    def written(self, maps: Sequence[TensorMap], by_threads: bool = True) -> int:
        """The tensors that TMA writes, and those that threads do."""
        writers = (op for op in operations(self.body, Op) if by_threads or op.proxy == "async")
        return self._through(maps, ((op, op.writes.gmem) for op in writers))

    def read(self, maps: Sequence[TensorMap]) -> int:
        """A reduction reads what it adds to."""
        return self._through(
            maps,
            (
                (op, op.writes.gmem if getattr(op, "reduction", "") else op.reads.gmem)
                for op in operations(self.body, Op)
            ),
        )

    def touched_by(self, op: Op, maps: Sequence[TensorMap]) -> int:
        return self._through(maps, [(op, op.reads.gmem or op.writes.gmem)])

    def _through(self, maps: Sequence[TensorMap], operands: Iterable[tuple[Op, str]]) -> int:
        mask = 0
        for op, name in operands:
            if name == "tensor_map":
                (number,) = op.operand(name)
                used = [maps[number]] if isinstance(number, int) else maps
                mask |= self.mask_of([described.tensor for described in used])
                mask |= 0 if isinstance(number, int) else self._remapped
            elif name:
                mask |= self.into(*op.operand(name))
        return mask
