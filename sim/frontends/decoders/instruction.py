"""One PTX call, and the table of the decoders that turn such calls into Ops."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tvm.backend.cuda.ptx import table

from warpsight.sim.ir.program import Expr

if TYPE_CHECKING:
    from warpsight.sim.frontends.tirx.read import Reader


class Instruction:
    """One PTX call, with its operands and modifiers by name."""

    def __init__(self, reader: Reader, name: str, args: list[Any]) -> None:
        self.reader, self.name = reader, name
        self.entry = table.TABLE[name]
        first_modifier = len(args) - len(self.entry.slots) - 1
        self.mods = table.mods(self.entry, [str(arg.value) for arg in args[first_modifier:-1]])
        flags = str(args[-1].value).split(",")
        given = args[:first_modifier]
        self.predicate = given.pop() if "pred" in flags else None
        for position in sorted(int(flag[1:]) for flag in flags if re.fullmatch(r"s\d+", flag)):
            given.insert(position, None)  # PTX's sink, "_"
        layout = table.operand_layout(self.entry, self.mods)
        self.operands = {slot.name: given[first : first + n] for slot, first, n in layout}
        self.results = [
            x for slot, _, _ in layout if "w" in slot.rw for x in self.operands[slot.name]
        ]
        self.sources = [
            x for slot, _, _ in layout if "r" in slot.rw for x in self.operands[slot.name]
        ]

    @property
    def spelling(self) -> str:
        return ".".join([self.entry.ptx_name, *filter(None, self.mods.values())])

    def values(self, name: str) -> tuple[Expr, ...]:
        nodes = self.operands.get(name, ())
        return tuple(self.reader.expr(node) for node in nodes if node is not None)

    def value(self, *names: str, default: int = 0) -> Expr:
        """The first of these operands that the instruction has."""
        return next((value for name in names for value in self.values(name)), default)

    def number(self, modifier: str, default: int = 1) -> int:
        """The number that ends a modifier such as "cta_group::2" or "x32"."""
        digits = re.search(r"\d+$", self.mods.get(modifier, ""))
        return int(digits[0]) if digits else default

    def op(self, name: str, *args: Expr, needs: tuple[Expr, ...] = ()) -> None:
        self.reader.op(name, *args, needs=needs)

    def returns(self, *values: Expr) -> None:
        """Assign the results. A single value goes to all of them."""
        for result, value in zip(self.results, values * len(self.results), strict=False):
            if result is not None:
                self.reader.assign(result, value)


Decoder = Callable[[Instruction], None]
DECODERS: dict[str, Decoder] = {}


def decodes(pattern: str) -> Callable[[Decoder], Decoder]:
    def register(decoder: Decoder) -> Decoder:
        names = [name for name in table.TABLE if re.fullmatch(pattern, name)]
        assert names, pattern
        DECODERS.update(dict.fromkeys(names, decoder))
        return decoder

    return register


def simple(pattern: str, op: str, *operands: str) -> None:
    decodes(pattern)(lambda i: i.op(op, *map(i.value, operands)))
