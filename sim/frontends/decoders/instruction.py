"""One PTX instruction as a front end hands it over, and the table of its decoders."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from warpsight.sim.errors import InputError
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.expr import Expr, Ref
from warpsight.sim.ir.ops import Op

_TYPE = re.compile(r"pred|([bsuf]|bf|tf)\d+(x\d+)?|u?e\dm\d(x\d)?|s2f6x2")
_FLOAT = re.compile(r"(f|bf|tf)\d+(x\d+)?|u?e\dm\d(x\d)?|s2f6x2")


class Operand(NamedTuple):
    """One value, or the several of a vector in braces. None is PTX's sink, "_"."""

    values: tuple[Expr | None, ...]
    in_brackets: bool = False  # an address
    is_predicate: bool = False


class Instruction:
    """Its name with every modifier, and its operands in the order in which PTX writes them.

    `[map, {x, y}]` counts as two operands, and `d|p` as one vector. A decoder takes each in turn.
    """

    def __init__(self, builder: Builder, spelling: str, operands: Iterable[Operand]) -> None:
        self.builder, self.spelling = builder, spelling
        self.mnemonic, *self.modifiers = spelling.split(".")
        self.operands = deque(operands)  # those not yet taken

    def take(self, default: Expr | None = None) -> Expr:
        """The next operand. With a `default`, it may be left out."""
        if default is not None and not self.operands:
            return default
        (value,) = self.take_vector()
        return value

    def take_vector(self) -> tuple[Expr, ...]:
        """A source that is a sink may hold anything."""
        return tuple(value or 0 for value in self.operands.popleft().values)

    def take_results(self) -> tuple[Ref | None, ...]:
        return tuple(x if isinstance(x, Ref) else None for x in self.operands.popleft().values)

    def take_rest(self) -> tuple[Expr, ...]:
        return tuple(value for _ in range(len(self.operands)) for value in self.take_vector())

    def has(self, *modifiers: str) -> bool:
        return any(modifier in self.modifiers for modifier in modifiers)

    def find(self, pattern: str) -> str:
        """The first modifier that matches, or ""."""
        return next((each for each in self.modifiers if re.fullmatch(pattern, each)), "")

    def numbers(self, pattern: str) -> list[int]:
        """Those in the modifier that matches, such as a shape."""
        return [int(digits) for digits in re.findall(r"\d+", self.find(pattern))]

    @property
    def cta_group(self) -> int:
        return 2 if self.has("cta_group::2") else 1

    @property
    def types(self) -> list[str]:
        return [modifier for modifier in self.modifiers if _TYPE.fullmatch(modifier)]

    @property
    def on_floats(self) -> bool:
        return any(map(_FLOAT.fullmatch, self.modifiers))

    def refusal(self) -> InputError:
        return self.builder.refuse(f"the instruction {self.spelling}")

    def emit(self, kind: type[Op], *operands: Any, **named: Any) -> None:
        """The operands that were not taken go with the operation as its `extras`."""
        described = {"spelling": self.spelling, "extras": self.take_rest(), **named}
        self.builder.emit(kind(self.builder.site, *operands, **described))


Decoder = Callable[[Instruction], None]
DECODERS: dict[re.Pattern[str], Decoder] = {}


def decodes(pattern: str) -> Callable[[Decoder], Decoder]:
    """Register a decoder for the spellings that start with `pattern`, up to a dot.

    The pattern is a regular expression in which a dot is only a dot.
    """
    expression = pattern.replace(".", r"\.")

    def register(decoder: Decoder) -> Decoder:
        DECODERS[re.compile(rf"({expression})(\.|$)")] = decoder
        return decoder

    return register


def simple(pattern: str, kind: type[Op], operands: int = 0) -> None:
    """For an operation that declares its first operands in PTX's own order."""
    decodes(pattern)(lambda i: i.emit(kind, *(i.take() for _ in range(operands))))
