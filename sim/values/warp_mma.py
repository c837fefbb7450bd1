"""The values of the MMAs that keep their accumulators in registers: wgmma and mma.sync."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from warpsight.sim.hardware.descriptors import layout_of
from warpsight.sim.ir import ops
from warpsight.sim.tables import Action
from warpsight.sim.values.arithmetic import fragments
from warpsight.sim.values.handlers import handles
from warpsight.sim.values.lowering.stage import Stage
from warpsight.sim.values.lowering.steps import Compute
from warpsight.sim.values.machine import ValueWarp
from warpsight.sim.values.memory import Ints
from warpsight.sim.values.operands import matrix, tile_at
from warpsight.sim.values.provenance import Sum

Integers = tuple[int, ...]


class Chain(NamedTuple):
    """wgmmas of which each adds to the results of the one before."""

    form: tuple[str, int, bool, bool, Integers]
    site: int
    first: Ints | None  # the slots of the accumulator, unless it is overwritten
    steps: list[tuple[Any, int, Ints]]  # A (a descriptor or slots), B and the results


@handles(ops.MmaSync)
def mma_sync(warp: ValueWarp, spelling: str, a: Ints, b: Ints, c: Ints, results: Ints) -> None:
    registers = warp.registers
    registers[results] = fragments.mma_sync(spelling, registers[a], registers[b], registers[c])


@handles(ops.Wgmma)
def wgmma(
    warp: ValueWarp,
    spelling: str,
    n: int,
    transpose_a: bool,
    transpose_b: bool,
    a: Integers,
    b: Integers,
    accumulate: Integers,
    d: Ints,
    a_registers: Ints,
    results: Ints,
    signs: Integers,
) -> None:
    form, queue = (spelling, n, transpose_a, transpose_b, signs), warp.wgmmas
    follows = queue and queue[-1].form == form and np.array_equal(queue[-1].steps[-1][2], d)
    if not (accumulate[0] and follows):
        queue.append(Chain(form, warp.site, d if accumulate[0] else None, []))
    queue[-1].steps.append((a_registers if len(a_registers) else a[0], b[0], results))


@cache
def _types(spelling: str) -> list[str]:
    """Of D, A and B."""
    return re.findall(r"\.((?:b|t)?f\d+|[su]\d+|e\dm\d)\b", spelling)


@handles(ops.WgmmaCommit, ops.WgmmaWait)
def finish_wgmmas(warp: ValueWarp) -> None:
    for chain in warp.wgmmas:
        _multiply(warp, chain)
    warp.wgmmas.clear()


@handles(Compute)
def compute(warp: ValueWarp, stage: Stage) -> None:
    """Waits for the other warps that will come here, so that one call serves them all."""
    finish_wgmmas(warp)  # it may move their results
    warp.block(Action.COMPUTE)
    warp.gpu.at_stage[stage].append(warp)


def _multiply(warp: ValueWarp, chain: Chain) -> None:
    """This warp's 16 of its warpgroup's 64 rows."""
    (spelling, n, transpose_a, transpose_b, signs), site, first, steps = chain
    (d_type, a_type, b_type), cta, registers = _types(spelling), warp.cta, warp.registers
    a_at, b_at, results = zip(*steps, strict=True)
    if in_shared := isinstance(a_at[0], int):
        a = matrix(warp, cta, site, a_at, 64, a_type, transpose_a)[warp.index % 4 * 16 :][:16]
    else:
        a = np.concatenate([fragments.a_matrix(registers[slots], a_type) for slots in a_at], axis=1)
    b = matrix(warp, cta, site, b_at, n, b_type, transpose_b)
    total = (a.astype(np.float64) @ b.T).astype(np.int64) if d_type == "s32" else a @ b.T
    total *= signs[0] * signs[1]
    if first is not None:
        total = total + fragments.accumulator_matrix(registers[first], d_type)
    if "satfinite" in spelling:
        total = total.clip(-(2**31), 2**31 - 1)
    registers[results[-1]] = fragments.accumulator_registers(total, d_type)
    if warp.gpu.traces:
        if first is None or warp.sum is None:
            swizzles = layout_of(a_at[0] if in_shared else 0).swizzle, layout_of(b_at[0]).swizzle
            warp.sum = Sum(site, swizzles=swizzles)
        terms = ((tile_at(cta, a) if in_shared else None, tile_at(cta, b)) for a, b, _ in steps)
        warp.sum.terms.extend(dict.fromkeys(terms))
        cta.sum = warp.sum
