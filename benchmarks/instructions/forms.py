"""The forms to try: all that TVM's table has of the instructions that compute, and some atomics."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from tvm.backend.cuda.ptx import table

from warpsight.sim.frontends.decoders.arithmetic import UNITS

# Addresses and cache policies are opaque, and so is which lane is elected.
_LEFT_OUT = {"cvta", "mapa", "createpolicy", "elect"}
_TRUTH_TABLES = (0x96, 0xCA, 0x1B)
_ATOMICS = {
    "add": "u32 s32 u64 f32 f64 noftz.f16 noftz.f16x2 noftz.bf16 noftz.bf16x2",
    **dict.fromkeys(("min", "max"), "u32 s32 u64 s64"),
    **dict.fromkeys(("and", "or", "xor", "exch"), "b32 b64"),
    **dict.fromkeys(("inc", "dec"), "u32"),
}


class Form(NamedTuple):
    """An operand is a vector of immediates, or of the names of columns such as "f32/0"."""

    spelling: str
    results: list[str]  # the type of each register
    operands: list[list[str | int]]

    @property
    def columns(self) -> list[str]:
        return [x for operand in self.operands for x in operand if isinstance(x, str)]


def all_forms() -> Iterator[Form]:
    for name, entry in table.TABLE.items():
        mnemonic = entry.ptx_name.split(".")[0]
        computes = mnemonic in UNITS.keys() - _LEFT_OUT and not name.endswith("_sink")
        if computes or (mnemonic == "mma" and not name.startswith(("mma_sp", "mma_f64"))):
            yield from _forms_of(entry)
    for count, trans in itertools.product((1, 2, 4), ("", ".trans")):
        rest = f"sync.aligned.m8n8.x{count}{trans}.shared.b16"
        yield Form(f"ldmatrix.{rest}", ["b32"] * count, [_words(4)])
        yield Form(f"stmatrix.{rest}", ["b32"] * 4, [_words(count)])
    for space, (operation, kinds) in itertools.product(("global", "shared"), _ATOMICS.items()):
        for kind in kinds.split():
            name = kind.removeprefix("noftz.")
            yield Form(f"atom.{space}.{operation}.{kind}", [name], [[f"{name}/0"], [f"{name}/1"]])


def _words(count: int) -> list[str | int]:
    return [f"random/{position}" for position in range(count)]


def _forms_of(entry: Any) -> Iterator[Form]:
    choices = [(*slot.choices, *[""] * slot.optional) for slot in entry.slots]
    for tokens in itertools.product(*choices):
        modifiers = table.mods(entry, tokens)
        unsupported = any(token.startswith(("m8n8k", "b128")) for token in tokens)
        if unsupported or (entry.check and entry.check(modifiers)):
            continue
        spelling = ".".join([entry.ptx_name, *filter(None, tokens)])
        for truth_table in _TRUTH_TABLES if spelling.startswith("lop3") else (0,):
            immediates = {"immLut": truth_table, "membermask": 0xFFFFFFFF}
            yield _form(entry, modifiers, spelling, immediates)


def _form(entry: Any, modifiers: dict[str, str], spelling: str, immediates: dict[str, int]) -> Form:
    form, position = Form(spelling, [], []), itertools.count()
    for slot, _, count in table.operand_layout(entry, modifiers):
        kind = table.operand_type(slot, modifiers).replace("b32i", "b32")
        if entry.ptx_name == "mma":
            types = [word for word in spelling.split(".")[6:] if word != "satfinite"]
            kind = f"matrix.{types['dabc'.index(slot.name)]}"
        elif entry.ptx_name == "mov" and count > 1:
            kind = f"b{int(spelling.removeprefix('mov.b')) // count}"
        if "w" in slot.rw:
            form.results.extend([kind] * count)
        elif slot.name in immediates:
            form.operands.append([immediates[slot.name]])
        elif count:
            form.operands.append([f"{kind}/{next(position)}" for _ in range(count)])
    return form
