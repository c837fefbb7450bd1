"""Noting who uses the registers that a wgmma works on, before timing forgets all data.

A wgmma runs on while its warp does other things, and `check` must know if those get in its way.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from warpsight.sim.ir.expr import Expr, Ref, parts
from warpsight.sim.ir.ops import Annotation, Op, RegisterUse, Wgmma
from warpsight.sim.ir.program import (
    Assign,
    Block,
    Site,
    Statement,
    blocks_of,
    expressions_of,
    operations,
    walk,
    with_blocks,
)


def note_wgmma_registers(body: Block, sites: dict[int, Site]) -> Block:
    operands = (each for op in operations(body, Wgmma) for each in (*op.d, *op.a_registers))
    registers = dict.fromkeys(part for part in parts(*operands) if isinstance(part, Ref))
    return _Noter(registers, sites).block(body) if registers else body


class _Noter:
    def __init__(self, registers: Iterable[Ref], sites: dict[int, Site]) -> None:
        self.sites, self.bits = sites, {ref: 1 << i for i, ref in enumerate(registers)}

    def mask(self, *exprs: Expr) -> int:
        """An index that is not a constant may mean any element."""
        mask = 0
        for ref in (part for part in parts(*exprs) if isinstance(part, Ref)):
            if isinstance(ref.index, int | None):
                mask |= self.bits.get(ref, 0)
            else:
                mask |= sum(bit for known, bit in self.bits.items() if known.var == ref.var)
        return mask

    def block(self, block: Block) -> Block:
        out: list[Statement] = []
        last = -1  # where the latest use stands, while no instruction has followed it
        for s in block:
            has_instructions = any(not isinstance(op, Annotation) for op in operations((s,), Op))
            if has_instructions and blocks_of(s):
                s = with_blocks(s, [self.block(inner) for inner in blocks_of(s)])
            for use in filter(None, map(self.use, [s] if has_instructions else walk((s,)))):
                before = out[last] if last >= 0 else None
                if isinstance(before, RegisterUse) and self.joins(before, use):
                    read, written = before.read | use.read, before.written | use.written
                    out[last] = replace(before, read=read, written=written)
                else:
                    last = len(out)
                    out.append(use)
            out.append(s)
            last = -1 if has_instructions else last
        return tuple(out)

    def joins(self, first: RegisterUse, second: RegisterUse) -> bool:
        return not second.wgmma_n and self.sites.get(first.site) == self.sites.get(second.site)

    def use(self, s: Statement) -> RegisterUse | None:
        if isinstance(s, Wgmma):
            return RegisterUse(s.site, self.mask(*s.a_registers), self.mask(*s.d), s.n)
        if not isinstance(s, Assign):
            read, written = self.mask(*expressions_of(s)), 0
        elif any(not isinstance(p, Ref) and p.unit == "tensor" for p in parts(s.value)):
            return None  # the result of the wgmma before it
        else:
            read, written = self.mask(s.value), self.mask(s.target)
        return RegisterUse(s.site, read, written) if read or written else None
