"""PTX's asynchronous copies: TMA, and cp.async."""

from warpsight.sim.frontends.decoders.instruction import Instruction, decodes, simple
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import Expr
from warpsight.sim.ir.operators import COMBINE, apply

# TMA

simple("cp.async.bulk.commit_group", ops.BulkCommit)
simple("cp.async.bulk.prefetch.L2", ops.Hint)


def _multicast(i: Instruction) -> Expr:
    return i.take() if i.find("multicast.*") else 0


def _reduction(i: Instruction) -> str:
    return i.find("|".join(COMBINE))


def _four_rows(i: Instruction) -> bool:
    return i.has("tile::gather4", "tile::scatter4")


def _map(i: Instruction) -> Expr:
    return apply("map_at", i.take())


@decodes("prefetch")
def _prefetch(i: Instruction) -> None:
    if i.has("tensormap"):
        i.emit(ops.PrefetchTensorMap, apply("map_at", i.take(), 0))  # there may be none yet
    else:
        i.emit(ops.Hint)


@decodes("cp.async.bulk.tensor.\\dd(.tile(::gather4)?)?.shared::(cta|cluster)")
def _tma_load(i: Instruction) -> None:
    to, tensor_map, coordinates, barrier = i.take(), _map(i), i.take_vector(), i.take()
    box = tensor_map, coordinates, _four_rows(i)
    i.emit(ops.TmaLoad, to, barrier, _multicast(i), i.cta_group, *box)


@decodes("cp.async.bulk.prefetch.tensor")
def _tma_prefetch(i: Instruction) -> None:
    i.emit(ops.TmaPrefetch, _map(i), i.take_vector(), _four_rows(i))


@decodes("cp(.reduce)?.async.bulk.tensor.\\dd(.tile(::scatter4)?)?.global")
def _tma_store(i: Instruction) -> None:
    tensor_map, coordinates, source = _map(i), i.take_vector(), i.take()
    i.emit(ops.TmaStore, source, tensor_map, coordinates, _reduction(i), _four_rows(i))


@decodes("cp(.reduce)?.async.bulk(.(weak|relaxed|cta|cluster|gpu|sys))*.(global|shared::\\w+)")
def _bulk_copy(i: Instruction) -> None:
    to, source, size = i.take(), i.take(), i.take()
    if i.has("bulk_group"):
        i.emit(ops.BulkStore, source, to, size, _reduction(i))
    elif not i.has("global"):
        i.emit(ops.BulkCopyToPeer, to, i.take(), source, size, _reduction(i))
    else:
        ignored = (i.take(), i.take()) if i.has("ignore_oob") else ()  # bytes at either end
        barrier, multicast = i.take(), _multicast(i)
        i.emit(ops.BulkLoad, to, barrier, multicast, source, size, extras=ignored + i.take_rest())


@decodes("cp.async.bulk.wait_group")
def _bulk_wait(i: Instruction) -> None:
    i.emit(ops.BulkWait, i.take(), i.has("read"))


# cp.async: each lane copies a few bytes from global to shared memory

simple("cp.async.commit_group", ops.CpAsyncCommit)
simple("cp.async.wait_group", ops.CpAsyncWait, 1)


@decodes("cp.async.wait_all")
def _wait_all(i: Instruction) -> None:
    i.emit(ops.CpAsyncCommit)
    i.emit(ops.CpAsyncWait, 0)


@decodes("cp.async.mbarrier.arrive")
def _arrive_after_copies(i: Instruction) -> None:
    i.emit(ops.CpAsyncArrive, i.take(), i.has("noinc"))


@decodes("cp.async.c[ag]")
def _cp_async(i: Instruction) -> None:
    """Its optional operand is a count of bytes or, if it is a predicate, says to read none."""
    to, source, width = i.take(), i.take(), i.take()
    source_bytes = width
    if len(i.operands) > i.has("L2::cache_hint"):
        is_predicate, source_bytes = i.operands[0].is_predicate, i.take()
        if is_predicate:
            source_bytes = apply("select", source_bytes, 0, width)
    i.emit(ops.CpAsync, width, (source,), "global", (to,), source_bytes)
