"""PTX's asynchronous copies: TMA, and cp.async."""

from warpsight.sim.frontends.decoders.instruction import Instruction, decodes, simple
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Apply, Expr

# TMA

simple("cp_async_bulk_commit_group", "store_commit")
simple("cp(_reduce)?_async_bulk_s2g", "bulk_store", "src_mem", "dst_mem", "size")
simple("cp(_reduce)?_async_bulk_s2c", "peer_copy", "dst_mem", "mbar", "src_mem", "size")
simple("cp_async_bulk_prefetch", "other")


@decodes("prefetch")
def _prefetch(i: Instruction) -> None:
    if "tensormap" in i.mods.values():
        i.op("tma_prefetch_map", i.reader.expr(i.sources[0]))
    else:
        i.op("other")


def _tiled(i: Instruction) -> tuple[Expr, ...]:
    if i.mods["load_mode"] not in ("", "tile"):
        raise i.reader.refuse(f"the instruction {i.spelling}")
    return i.value("tmap"), *i.values("coords")


@decodes("cp_async_bulk_tensor_g2s_(cta|cluster(_multicast(16|32))?)")
def _tma_load(i: Instruction) -> None:
    where = i.value("dst_mem"), i.value("mbar"), i.value("cta_mask"), i.number("cta_group")
    i.op("tma_load", *where, *_tiled(i))


@decodes("cp_async_bulk_tensor_prefetch")
def _tma_fetch(i: Instruction) -> None:
    i.op("tma_fetch", *_tiled(i))


@decodes("cp_async_bulk_tensor_s2g|cp_reduce_async_bulk_tensor")
def _tma_store(i: Instruction) -> None:
    if "reduce" in i.name:  # L2 needs the old values to add to
        _tma_fetch(i)
    i.op("tma_store", i.value("src_mem"), *_tiled(i))


@decodes("cp_async_bulk_g2s_(cta|cluster(_multicast(16|32))?)")
def _bulk_load(i: Instruction) -> None:
    where = i.value("dst_mem"), i.value("mbar"), i.value("cta_mask")
    i.op("bulk_load", *where, i.value("src_mem"), i.value("size"))


@decodes("cp_async_bulk_wait_group")
def _store_wait(i: Instruction) -> None:
    i.op("store_wait", i.value("group"), int(bool(i.mods["read"])))


# cp.async: each lane copies a few bytes from global to shared memory

simple("cp_async_commit_group", "copy_commit")
simple("cp_async_wait_group", "copy_wait", "group")


@decodes("cp_async_wait_all")
def _wait_for_all(i: Instruction) -> None:
    i.op("copy_commit")
    i.op("copy_wait", 0)


@decodes("cp_async_mbarrier_arrive")
def _arrive_after_copies(i: Instruction) -> None:
    i.op("copy_arrive", i.value("addr"), int(bool(i.mods["noinc"])))


@decodes("cp_async_c[ag](_src_size|_ignore_src)?")
def _copy(i: Instruction) -> None:
    """A lane that has no source reads nothing, and fills its bytes with zeros."""
    reader, size = i.reader, i.reader.constant(i.operands["cp_size"][0], "A copy's size")
    source, to = i.value("src_mem"), i.value("dst_mem")
    has_source = apply("ne", i.value("src_size", default=size), 0)

    def copy() -> None:
        reader.op("copy", size, source, space="global")
        if reader.has_arrays:  # it may be indices that are copied
            i.op("poke", to, Apply("peek", (source, size), "copy"), size)

    reader.guarded(apply("and_", has_source, apply("eq", i.value("ignore_src"), 0)), copy)
