"""A kernel in PTX for each form: every thread loads its operands, runs it, and stores the results.

Both arrays have a row of 64-bit words for each register, and a column for each thread.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forms import Form

_KERNEL = """.version 8.8
.target sm_90a
.address_size 64
.visible .entry run(.param .u64 given, .param .u64 found) {{
.shared .align 16 .b8 rows[16384];
.reg .b64 %in, %out, %row, %word;
.reg .b32 %thread, %own;
ld.param.u64 %in, [given]; cvta.to.global.u64 %in, %in;
ld.param.u64 %out, [found]; cvta.to.global.u64 %out, %out;
mov.u32 %own, %ntid.x; mov.u32 %thread, %ctaid.x; mul.lo.u32 %thread, %thread, %own;
mov.u32 %own, %tid.x; add.u32 %thread, %thread, %own;
mad.wide.u32 %in, %thread, 8, %in; mad.wide.u32 %out, %thread, 8, %out;
mov.u32 %thread, rows; mad.lo.u32 %own, %own, 16, %thread;
mov.u32 %thread, %nctaid.x; mul.wide.u32 %row, %thread, 8 * 32;
{body}
ret;
}}
"""


def register_bits(kind: str) -> int:
    """A predicate is kept in a byte."""
    if kind == "pred":
        return 8
    if kind.startswith(("matrix", "random")):
        return 32
    match = re.fullmatch(r"(?:[bsuf]|bf|tf)(\d+)(?:x(\d))?", kind)
    return int(match[1]) * int(match[2] or 1) if match else 16


def program(form: Form) -> str:
    inputs = {name: f"%a{number}" for number, name in enumerate(form.columns)}
    results = [f"%d{number}" for number in range(len(form.results))]
    lines = [_load(register, name.split("/")[0]) for name, register in inputs.items()]
    lines += map(_declare, results, form.results)
    operands = [_vector([inputs.get(x, str(x)) for x in operand]) for operand in form.operands]
    lines.append(_instruction(form, results, operands))
    lines += map(_store, results, form.results)
    return _KERNEL.format(body="\n".join(lines))


def _vector(names: list[str], always: bool = False) -> str:
    return f"{{{', '.join(names)}}}" if always or len(names) > 1 else names[0]


def _instruction(form: Form, results: list[str], operands: list[str]) -> str:
    """Those on memory use 16 bytes that each thread has to itself."""
    spelling, mnemonic = form.spelling, form.spelling.split(".")[0]
    if mnemonic in ("mma", "stmatrix"):
        operands = [_vector([each.strip("{}")], always=True) for each in operands]
    if mnemonic == "ldmatrix":
        before = f"st.shared.v4.b32 [%own], {operands[0]}; bar.sync 0;"
        return f"{before} {spelling} {_vector(results, always=True)}, [%own];"
    if mnemonic == "stmatrix":
        before = "st.shared.v4.b32 [%own], {0, 0, 0, 0}; bar.sync 0;"
        after = f"bar.sync 0; ld.shared.v4.b32 {_vector(results)}, [%own];"
        return f"{before} {spelling} [%own], {operands[0]}; {after}"
    if mnemonic == "atom":
        space, width = spelling.split(".")[1], register_bits(form.results[0])
        word, at = f"volatile.{space}.b{width}", "[%own]" if space == "shared" else "[%out]"
        before, after = f"st.{word} {at}, {operands[0]};", f"ld.{word} %d0, {at};"
        return f"{before} {spelling} %d0, {at}, {operands[1]}; {after}"
    written = "|".join(results) if form.results[-1] == "pred" else _vector(results)
    return f"{spelling} {', '.join([written, *operands])};"


def _declare(register: str, kind: str) -> str:
    return f".reg .{'pred' if kind == 'pred' else f'b{register_bits(kind)}'} {register};"


def _load(register: str, kind: str) -> str:
    """Not by way of a cvt from 64 bits, after which ptxas 13.0 miscompiles a shared atom.f16x2."""
    load = f"ld.global.b{register_bits(kind)} {register}, [%in];"
    if kind == "pred":
        load = f"ld.global.u64 %word, [%in]; setp.ne.u64 {register}, %word, 0;"
    return f"{_declare(register, kind)} {load} add.u64 %in, %in, %row;"


def _store(register: str, kind: str) -> str:
    widen = f"cvt.u64.u{register_bits(kind)} %word, {register};"
    take = f"selp.u64 %word, 1, 0, {register};" if kind == "pred" else widen
    return f"{take} st.global.u64 [%out], %word; add.u64 %out, %out, %row;"
