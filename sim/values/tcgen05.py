"""The values of Blackwell's tensor core. Its rules are the PTX ISA's; none has met a B200.

MMAs are carried out at their commit, and those into one accumulator as one product.
"""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.hardware.descriptors import K_BYTES, layout_of, shape_of
from warpsight.sim.ir import ops
from warpsight.sim.ir.operators import SCALE_IDS
from warpsight.sim.tables import NONE
from warpsight.sim.values.arithmetic.formats import from_float, to_float
from warpsight.sim.values.faults import no_rule
from warpsight.sim.values.handlers import handles
from warpsight.sim.values.machine import ValueCta, ValueWarp
from warpsight.sim.values.memory import Ints
from warpsight.sim.values.operands import Matrix, chunks_of, elements, matrix, read_chunks, tile_at
from warpsight.sim.values.provenance import Sum

_NARROW = {0: "e4m3", 1: "e5m2", 3: "e2m3", 4: "e3m2", 5: "e2m1"}
# By the instruction's kind, the types that its descriptor's codes for A and B stand for.
_TYPES = {"f16": {0: "f16", 1: "bf16"}, "tf32": {2: "tf32"}, "i8": {0: "u8", 1: "s8"}}
_TYPES |= {"f8f6f4": _NARROW, "mxf8f6f4": _NARROW, "mxf4": {1: "e2m1"}, "mxf4nvf4": {1: "e2m1"}}
Integers = tuple[int, ...]


class Form(NamedTuple):
    """What must agree for MMAs to be one product."""

    spelling: str
    ctas: int
    k: int
    a_in_tmem: bool
    instruction: int
    d: int
    disabled_lanes: Integers


class Product(NamedTuple):
    form: Form
    site: int
    accumulates: bool
    steps: list[tuple[int, int, Integers, int]]  # A, B, their scales, and the scales' bytes


@handles(ops.Tcgen05Mma)
def tcgen05_mma(
    warp: ValueWarp,
    spelling: str,
    cta_group: int,
    k: int,
    a_in_tmem: bool,
    instruction: int,
    d: int,
    a: Integers,
    b: Integers,
    accumulate: Integers,
    scales: Integers,
    disabled_lanes: Integers,
) -> None:
    fixed = instruction & ~SCALE_IDS if scales else instruction
    form, queue = (spelling, cta_group, k, a_in_tmem, fixed, d, disabled_lanes), warp.mmas
    for _ in range(warp.lanes.bit_count()):
        if not (accumulate[0] and queue and queue[-1][0] == form):
            queue.append(Product(Form(*form), warp.site, bool(accumulate[0]), []))
        queue[-1].steps.append((a[0], b[0], scales, instruction))


class Copy(NamedTuple):
    spelling: str
    site: int
    ctas: int
    rows: int
    row_bytes: int
    to: int
    source: int


@handles(ops.Tcgen05Cp)
def tcgen05_cp(
    warp: ValueWarp,
    spelling: str,
    cta_group: int,
    rows: int,
    row_bytes: int,
    to: Integers,
    sources: Integers,
) -> None:
    warp.mmas.append(Copy(spelling, warp.site, cta_group, rows, row_bytes, to[0], sources[0]))


@handles(ops.Tcgen05Commit)
def tcgen05_commit(warp: ValueWarp, barrier: int, multicast: int) -> None:
    for each in warp.mmas:
        (_multiply if isinstance(each, Product) else _copy)(warp, each)
    warp.mmas.clear()
    for mbarrier in warp.cluster.mbarriers(barrier, multicast):
        mbarrier.arrive(warp.lanes.bit_count(), 0, NONE)


def _group(warp: ValueWarp, ctas: int) -> list[ValueCta]:
    leader = warp.rank // ctas * ctas
    if len(group := warp.cluster.ctas[leader : leader + ctas]) < ctas:
        raise KernelFault("cta-pair", "cta_group::2 needs a cluster with a pair of CTAs.")
    return group


def _copy(warp: ValueWarp, copy: Copy) -> None:
    """With fewer than 128 rows, several warps' quarters of TMEM get the same ones."""
    lanes = np.arange(128)
    rows = lanes // 64 * 32 + lanes % 32 if "01_23" in copy.spelling else lanes % copy.rows
    for cta in _group(warp, copy.ctas):
        chunks = chunks_of((copy.source,), copy.rows, copy.row_bytes, 0)
        words = read_chunks(warp, cta, chunks, copy.site).view("<u4")
        columns = cta.tmem.require(copy.to & 0xFFFF, words.shape[1])
        cta.tmem.cells[:, columns], cta.tmem.written[:, columns] = words[rows], True


@cache
def _types(form: Form) -> tuple[str, str, str]:
    """Of A, B and D."""
    kind, code = re.findall(r"kind::(\w+)", form.spelling)[0], form.instruction
    a, b = (_TYPES[kind].get(code >> shift & 7) for shift in (7, 10))
    d = "f32" if kind.startswith("mx") else {0: "f16", 1: "f32", 2: "s32"}.get(code >> 4 & 3)
    if not (a and b and d) or 0 in shape_of(code)[:2]:
        raise KernelFault(
            "out-of-bounds", f"The instruction descriptor {code:#x} does not fit kind::{kind}."
        )
    return a, b, d


def _lanes(form: Form, rows: int, address: int) -> slice | Ints:
    """The rows of TMEM that hold a CTA's rows of A or D. 64 rows take half of each quarter,
    or else all 128 are used, with N folded over them."""
    if rows == 64 and form.ctas == 1 and ".ws" not in form.spelling:
        return np.arange(64) // 16 * 32 + np.arange(64) % 16 + (address >> 16 & 16)
    return slice(128)


def _multiply(warp: ValueWarp, product: Product) -> None:
    form, site, _, steps = product
    shape, group = shape_of(form.instruction), _group(warp, form.ctas)
    (a_type, b_type, _), packed = _types(form), form.k == 64
    a_at, b_at, *_ = zip(*steps, strict=True)
    rows, columns = shape.m // form.ctas, shape.n // form.ctas
    halves = [
        matrix(warp, c, site, b_at, columns, b_type, bool(shape.transposed_b), packed)
        for c in group
    ]
    b = np.concatenate(halves) if halves[1:] else halves[0]
    for cta in group:
        if not form.a_in_tmem:
            a = [matrix(warp, cta, site, a_at, rows, a_type, bool(shape.transposed_a), packed)]
        elif a_type in ("e2m3", "e3m2", "e2m1") and not packed:
            raise no_rule(f"an MMA with {a_type} in TMEM", warp.program.sites.get(site))
        else:
            # Where parts of N are folded over the other rows, each part meets the A in its own
            # rows. Those usually hold copies, but a kernel may do two products at once this way.
            held = elements(_read_tmem(warp, cta, product, rows), a_type, packed)
            a = np.split(held, len(held) // rows)
        own_b = b
        if steps[0][2]:
            a = [each * _scales(cta, product, 0, rows) for each in a]
            own_b = b * _scales(cta, product, 1, len(b))
        if a_type in ("u8", "s8"):
            a = [each.astype(np.float64) for each in a]  # so that the sums are exact
        parts = [x @ y.T for x, y in zip(a, np.split(own_b, len(a)), strict=True)]
        result = np.hstack(parts) if parts[1:] else parts[0]
        _accumulate(
            warp, cta, product, -result if (form.instruction >> 13 & 3) in (1, 2) else result
        )
        if warp.gpu.traces:
            _note_terms(cta, group, product, shape.n)


def _read_tmem(warp: ValueWarp, cta: ValueCta, product: Product, rows: int) -> np.ndarray:
    tmem, firsts = cta.tmem, [a & 0xFFFF for a, *_ in product.steps]
    tmem.require(max(firsts), K_BYTES // 4)
    columns = (np.array(firsts)[:, None] + np.arange(K_BYTES // 4)).ravel()
    lanes = _lanes(product.form, rows, product.steps[0][0])
    if warp.gpu.traces and not (written := tmem.written[lanes][:, columns].all(axis=0)).all():
        warp.note_poison(f"TMEM column {columns[~written][0]}", site=product.site)
    return tmem.cells[lanes].take(columns, axis=1).view(np.uint8)


def _scales(cta: ValueCta, product: Product, side: int, rows: int) -> Matrix:
    """One for each element of A (side 0) or B. Row r's are in row r % 32, at column r // 32."""
    form, row = product.form, np.arange(rows)
    stated = re.search(r"scale_vec::(\d)X|block(\d+)", form.spelling)
    count = form.k // 32 if not stated else int(stated[1] or form.k // int(stated[2]))
    bytes_of = cta.tmem.cells.view(np.uint8)
    found = []
    for _, _, scales, instruction in product.steps:
        column = scales[side] & 0xFFFF
        cta.tmem.require(column, -(-rows // 32))
        first = 4 * (column + row // 32) + (instruction >> (29, 4)[side] & 3)
        found.append(bytes_of[row[:, None] % 32, first[:, None] + np.arange(count)])
    name = "ue8m0" if form.instruction >> 23 & 1 else "ue4m3"
    return to_float(np.concatenate(found, axis=1), name).repeat(form.k // count, axis=1)


def _accumulate(warp: ValueWarp, cta: ValueCta, product: Product, result: Matrix) -> None:
    form, rows, tmem = product.form, len(result), cta.tmem
    lanes = _lanes(form, rows, form.d)
    if isinstance(lanes, slice) and rows < 128:  # parts of N are folded over the other rows
        result = np.concatenate(np.split(result, 128 // rows, axis=1))
    if any(masks := form.disabled_lanes[cta.rank % form.ctas * 4 :][:4]):
        enabled = [
            not masks[lane // 32] >> lane % 32 & 1 for lane in np.arange(128)[lanes].tolist()
        ]
        result, lanes = result[enabled], np.arange(128)[lanes][enabled]
    at, d_type = (lanes, tmem.require(form.d & 0xFFFF, result.shape[1])), _types(form)[2]
    if not product.accumulates:
        tmem.written[at] = True
    elif warp.gpu.traces and not tmem.written[at].all():
        warp.note_poison(f"the accumulator at TMEM column {form.d & 0xFFFF}", site=product.site)
        tmem.written[at] = True  # so that what reads it next is not blamed too
    if d_type == "f32":
        if product.accumulates:
            tmem.cells.view(np.float32)[at] += result
        else:
            tmem.cells.view(np.float32)[at] = result
    elif d_type == "f16":
        before = to_float(tmem.cells[at] & 0xFFFF, "f16") if product.accumulates else 0
        tmem.cells[at] = from_float(result + before, "f16")
    else:
        total = result.astype(np.int64) + tmem.cells.view(np.int32)[at] * product.accumulates
        tmem.cells[at] = total.clip(-(2**31), 2**31 - 1) if form.instruction >> 3 & 1 else total


def _note_terms(cta: ValueCta, group: list[ValueCta], product: Product, n: int) -> None:
    column = product.form.d & 0xFFFF
    if not product.accumulates or column not in cta.sums:
        a, b, *_ = product.steps[0]
        swizzles = layout_of(a).swizzle, layout_of(b).swizzle
        cta.sums[column] = Sum(product.site, [], range(column, column + n), swizzles, len(group))
    terms = (
        (None if product.form.a_in_tmem else tile_at(cta, a), tile_at(each, b))
        for a, b, *_ in product.steps
        for each in group
    )
    cta.sums[column].terms.extend(dict.fromkeys(terms))
