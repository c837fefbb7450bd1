"""PTX's instructions for the tensor cores and TMEM."""

import re

from warpsight.sim.frontends.decoders.instruction import Instruction, decodes, simple
from warpsight.sim.ir.casts import data
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import WEIGHT_STATIONARY, Apply, Expr

# Tensor cores

_K_OF_KIND = {
    "f16": 16,
    "tf32": 8,
    "f8f6f4": 32,
    "i8": 32,
    "mxf8f6f4": 32,
    "mxf4": 64,
    "mxf4nvf4": 64,
}
_SCALE_IDS = 3 << 4 | 3 << 29  # which byte of a word holds the scales: all that differs along K

simple("wgmma_commit_group", "wgmma_commit")
simple("wgmma_wait_group", "wgmma_wait", "group")
simple("wgmma_fence", "fence_wgmma")


@decodes("tcgen05_mma(_ws|_block_scale(_block)?)?_(ss|ts)")
def _mma(i: Instruction) -> None:
    k, instruction = _K_OF_KIND[i.mods["kind"].removeprefix("kind::")], i.value("idesc")
    if "block_scale" in i.name:
        instruction = _without_scale_ids(instruction)
    elif "_ws_" in i.name:
        instruction = apply("or_", instruction, WEIGHT_STATIONARY)
    shared = i.number("cta_group"), k, int("a_tmem" in i.operands), instruction, i.value("d_tmem")
    i.op("mma", *shared, i.value("a_desc", "a_tmem"), i.value("b_desc"), i.value("enable_input_d"))


def _without_scale_ids(instruction: Expr) -> Expr:
    """Kernels take those bits from a TMEM address, which only a running warp knows."""
    match instruction:
        case Apply("or_", (a, b)):
            return apply("or_", _without_scale_ids(a), _without_scale_ids(b))
        case Apply("and_", (a, int(mask))):
            return apply("and_", _without_scale_ids(a), mask & ~_SCALE_IDS)
    return apply("and_", instruction, ~_SCALE_IDS)


@decodes("tcgen05_commit(_multicast(_width)?)?")
def _commit(i: Instruction) -> None:
    i.op("mma_commit", i.value("mbar"), i.value("mask", "cta_mask"))


@decodes("wgmma_(f16|bf16|tf32|fp8|int)(_f16acc)?_(ss|rs)")
def _wgmma(i: Instruction) -> None:
    _, n, k = map(int, re.findall(r"\d+", i.mods["shape"]))
    form = n, k, int("a" in i.operands), i.value("trans_a"), i.value("trans_b")
    operands = i.value("a_desc"), i.value("b_desc"), i.value("scale_d")
    i.op("wgmma", *form, *operands, needs=i.values("d") + i.values("a"))
    i.returns(data(unit="tensor"))


@decodes("mma(_f16acc|_f16c_f32d|_int)?")
def _warp_mma(i: Instruction) -> None:
    """mma.sync. An accumulator passes from one to the next inside the tensor core."""
    m, n, k = map(int, re.findall(r"\d+", i.mods["shape"]))
    bits = 32 * 32 * len(i.operands["a"]) // (m * k)
    if m != 16:
        raise i.reader.refuse(f"the instruction {i.spelling}")
    i.op("warp_mma", n, k, bits, 0, needs=i.values("a") + i.values("b"))
    i.returns(data(unit="mma"))


# TMEM

simple("tcgen05_alloc", "tmem_alloc", "dst", "ncols")
simple("tcgen05_dealloc", "tmem_free", "taddr", "ncols")
simple("tcgen05_relinquish_alloc_permit", "other")


@decodes("tcgen05_cp")
def _tmem_copy(i: Instruction) -> None:
    rows, bits = map(int, re.findall(r"\d+", i.mods["shape"]))
    i.op("tmem_copy", i.number("cta_group"), rows, bits // 8, i.value("taddr"), i.value("s_desc"))


def _tmem_tile(i: Instruction) -> tuple[Expr, ...]:
    """Rows, columns and addresses. A shape such as "32x32b" gives rows and bits in each."""
    rows, bits = map(int, re.findall(r"\d+", i.mods["shape"])[:2])
    second_half = (apply("add", i.value("taddr"), by) for by in i.values("imm_half_splitoff"))
    return rows, bits // 32 * i.number("num"), i.value("taddr"), *second_half


@decodes("tcgen05_ld(_split)?")
def _tmem_load(i: Instruction) -> None:
    i.op("tmem_load", *_tmem_tile(i))
    i.returns(data(unit="tmem"))


@decodes("tcgen05_st(_split)?")
def _tmem_store(i: Instruction) -> None:
    i.op("tmem_store", *_tmem_tile(i), needs=i.values("r"))


@decodes("tcgen05_wait")
def _tmem_wait(i: Instruction) -> None:
    i.op("tmem_load_wait" if i.mods["action"] == "wait::ld" else "tmem_store_wait")


@decodes("tcgen05_fence")
def _tcgen05_fence(i: Instruction) -> None:
    i.op("fence_before_sync" if "before" in i.mods["action"] else "fence_after_sync")
