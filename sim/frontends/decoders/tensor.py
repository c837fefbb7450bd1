"""PTX's instructions for the tensor cores and TMEM."""

from warpsight.sim.frontends.decoders.instruction import Instruction, decodes, simple
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import Expr
from warpsight.sim.ir.operators import apply

_SHAPE = r"m\d+n\d+k\d+"
_K_OF_KIND = {
    "f16": 16,
    "tf32": 8,
    "f8f6f4": 32,
    "i8": 32,
    "mxf8f6f4": 32,
    "mxf4": 64,
    "mxf4nvf4": 64,
}

# Tensor cores

simple("wgmma.commit_group", ops.WgmmaCommit)
simple("wgmma.wait_group", ops.WgmmaWait, 1)
simple("wgmma.fence", ops.WgmmaFence)


@decodes("tcgen05.mma")
def _tcgen05_mma(i: Instruction) -> None:
    d = i.take()
    a_in_tmem = i.operands[0].in_brackets
    a, b, instruction = i.take(), i.take(), i.take()
    scales = (i.take(), i.take()) if i.has("block_scale") else ()
    disabled_lanes = i.take_vector() if len(i.operands[0].values) > 1 else ()
    k = _K_OF_KIND[i.find("kind::.*").removeprefix("kind::")]
    form = i.cta_group, k, a_in_tmem, instruction, d
    i.emit(ops.Tcgen05Mma, *form, (a,), (b,), (i.take(),), i.has("ws"), scales, disabled_lanes)


@decodes("tcgen05.commit")
def _commit(i: Instruction) -> None:
    i.emit(ops.Tcgen05Commit, i.take(), i.take(default=0))


@decodes("wgmma.mma_async")
def _wgmma(i: Instruction) -> None:
    if i.has("b1"):
        raise i.refusal()
    (_, n, k), results, a = i.numbers(_SHAPE), i.take_results(), i.take_vector()
    b, accumulate, in_registers = i.take(), i.take(), len(a) > 1
    signs = i.take(default=1), i.take(default=1)
    transposed = not in_registers and bool(i.take(default=0)), bool(i.take(default=0))
    operands = (0,) if in_registers else a, (b,), (accumulate,)
    registers = tuple(filter(None, results)), a if in_registers else (), results
    i.emit(ops.Wgmma, n, k, in_registers, *transposed, *operands, *registers, signs)


@decodes("mma.sync")
def _mma_sync(i: Instruction) -> None:
    m, n, k = i.numbers(_SHAPE)
    if m != 16 or i.has("f64"):
        raise i.refusal()
    results, a, b, c = i.take_results(), i.take_vector(), i.take_vector(), i.take_vector()
    i.emit(ops.MmaSync, n, k, 32 * 32 * len(a) // (m * k), a, b, c, results)


# TMEM

simple("tcgen05.alloc", ops.Tcgen05Alloc, 2)
simple("tcgen05.dealloc", ops.Tcgen05Dealloc, 2)
simple("tcgen05.relinquish_alloc_permit", ops.Tcgen05Relinquish)
simple("tcgen05.wait::ld", ops.Tcgen05WaitLd)
simple("tcgen05.wait::st", ops.Tcgen05WaitSt)
simple("tcgen05.fence::before_thread_sync", ops.Tcgen05FenceBefore)
simple("tcgen05.fence::after_thread_sync", ops.Tcgen05FenceAfter)


@decodes("tcgen05.cp")
def _tcgen05_cp(i: Instruction) -> None:
    rows, bits = i.numbers(r"\d+x\d+b")
    i.emit(ops.Tcgen05Cp, i.cta_group, rows, bits // 8, (i.take(),), (i.take(),))


def _tmem_tile(i: Instruction) -> tuple[int, int, tuple[Expr, ...]]:
    """Rows, columns and addresses. A shape such as "32x32b" gives rows and bits in each."""
    (rows, bits, *halves), (repeats,) = i.numbers(r"\d+x\d+b(x2)?"), i.numbers(r"x\d+")
    address = i.take()
    second_half = (apply("add", address, i.take()),) if halves else ()
    return rows, bits // 32 * repeats, (address, *second_half)


@decodes("tcgen05.ld.sync")
def _tcgen05_ld(i: Instruction) -> None:
    results = i.take_results()
    i.emit(ops.Tcgen05Ld, *_tmem_tile(i), results)


@decodes("tcgen05.st")
def _tcgen05_st(i: Instruction) -> None:
    i.emit(ops.Tcgen05St, *_tmem_tile(i), i.take_vector())
