"""A PTX instruction's form, and the table of functions that make a rule for one."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from warpsight.sim.dtypes import lanes_of
from warpsight.sim.values.arithmetic.bits import Bits, pack
from warpsight.sim.values.arithmetic.formats import is_float, width_of

Rule = Callable[..., Any]  # from Bits for each argument to Bits, or to a tuple of them

_TYPE = re.compile(r"(([bsuf]|bf|tf)\d+|u?e\dm\d|s2f6)(x\d+)?")
# The ISA that these rules follow does not define these modifiers.
_UNDEFINED = ("pzo", "ue5m3x2", "scaled::n1::ue8m0")


class Form(NamedTuple):
    mnemonic: str
    modifiers: tuple[str, ...]

    def has(self, *modifiers: str) -> bool:
        return any(modifier in self.modifiers for modifier in modifiers)

    def choice(self, *modifiers: str) -> str:
        """The one of `modifiers` that it has, or else the first."""
        return next((each for each in modifiers if each in self.modifiers), modifiers[0])

    @property
    def types(self) -> list[str]:
        return [modifier for modifier in self.modifiers if _TYPE.fullmatch(modifier)]

    @property
    def rounding(self) -> str:
        return self.choice("rn", "rz", "rm", "rp", "rna", "rs")


Maker = Callable[[Form], Rule | None]
_MAKERS: dict[tuple[str, bool], Maker] = {}


def computes(mnemonics: str, on_floats: bool | None = None) -> Callable[[Maker], Maker]:
    """Register a maker of rules: for the forms with a float type, those without, or all."""

    def register(maker: Maker) -> Maker:
        kinds = (False, True) if on_floats is None else (on_floats,)
        _MAKERS.update({(name, kind): maker for name in mnemonics.split() for kind in kinds})
        return maker

    return register


def ptx_rule(form: Form) -> Rule | None:
    maker = _MAKERS.get((form.mnemonic, any(map(is_float, form.types))))
    return maker(form) if maker and not form.has(*_UNDEFINED) else None


def elementwise(rule: Rule, result: str, sources: Sequence[str]) -> Rule:
    """A rule for one element, applied to each in packed types such as "f16x2"."""
    if (count := lanes_of(result)) == 1:
        return rule
    widths = [width_of(source) for source in sources]

    def packed(*args: Bits) -> Bits:
        fields = list(zip(args, widths, strict=False))
        results = [rule(*(arg >> width * at for arg, width in fields)) for at in range(count)]
        return pack(results, width_of(result))

    return packed
