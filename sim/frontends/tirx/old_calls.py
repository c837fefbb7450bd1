"""The `T.ptx` calls of apache-tvm 0.26: each takes the old arguments and makes the 0.27 call."""

from pathlib import Path
from typing import Any, NoReturn

from tvm.script import tirx as T

from warpsight.sim.errors import InputError

Expr = Any  # an int, or a TIRx expression


def _u32(value: Expr) -> Expr:
    return T.uint32(value) if isinstance(value, int) else T.cast(value, "uint32")


def _ptx(*words: str | None) -> Any:
    return T.ptx[".".join(filter(None, words))]


def _guard(pred: Expr | None) -> dict[str, Expr]:
    return {} if pred is None or pred is True else {"pred": pred}


def _result(spelling: str, dtype: str, *operands: Expr) -> Expr:
    """In 0.26 an instruction returned its result. Now it writes its first operand."""
    result = T.alloc_local([1], dtype)
    T.evaluate(_ptx(spelling)(result[0], *operands))
    return result[0]


def _barrier_at(bar: Expr, remote: Expr | None) -> tuple[str, Expr]:
    """The state space and the address of a barrier, in this CTA or in that of rank `remote`."""
    if remote is None:
        return "shared", bar
    own = T.cuda.cvta_generic_to_shared(bar)
    return "shared::cluster", _result("mapa.shared::cluster.u32", "uint32", own, _u32(remote))


class OldCalls:
    """What one rewritten file calls. The names of the arguments are those of 0.26."""

    def __init__(self, file: str, refusals: list[str]) -> None:
        self.file, self.refusals = file, refusals

    def refuse(self, spelling: str, line: int) -> NoReturn:
        self.refusals.append(
            f"{Path(self.file).name}:{line}: {spelling} is a spelling of apache-tvm 0.26 that "
            'cannot be translated. Write the instruction for 0.27, as T.ptx["its.ptx.name"](...).'
        )
        raise InputError(self.refusals[-1])

    def bound(self, address: Expr) -> Expr:
        """0.27 wants a TMEM buffer's address in a variable, not in shared memory."""
        return address if isinstance(address, int) else T.Bind(address)

    # These have only moved.
    elect_sync = staticmethod(T.cuda.elect_sync)
    any_sync = staticmethod(T.cuda.any_sync)
    mbarrier_try_wait = staticmethod(T.cuda.mbarrier_wait)
    mbarrier_try_wait_acquire_cluster = staticmethod(T.cuda.mbarrier_wait_acquire_cluster)
    tcgen05_encode_matrix_descriptor = staticmethod(T.cuda.tcgen05.encode_matrix_descriptor)
    tcgen05_encode_instr_descriptor = staticmethod(T.cuda.tcgen05.encode_instr_descriptor)
    wgmma_encode_matrix_descriptor = staticmethod(T.cuda.wgmma.encode_matrix_descriptor)
    wgmma_noop_barrier = staticmethod(T.cuda.wgmma.noop_barrier)

    def exp2(self, x: Expr) -> Expr:
        return _result("ex2.approx.ftz.f32", "float32", x)

    def rcp(self, x: Expr) -> Expr:
        return _result("rcp.approx.ftz.f32", "float32", x)

    def map_shared_rank(self, ptr: Expr, rank: Expr) -> Expr:
        return _result("mapa.u64", "uint64", ptr, _u32(rank))

    def bar_arrive(self, name_bar_id: Expr, thread_count: Expr) -> Expr:
        return _ptx("bar.arrive")(_u32(name_bar_id), _u32(thread_count))

    def bar_sync(self, name_bar_id: Expr, thread_count: Expr) -> Expr:
        return _ptx("bar.sync")(_u32(name_bar_id), _u32(thread_count))

    def setmaxnreg(self, inc: bool, reg_count: int) -> Expr:
        return _ptx("setmaxnreg", "inc" if inc else "dec", "sync.aligned.u32")(reg_count)

    def fence(self, sem: str, scope: str) -> Expr:
        return _ptx("fence", sem, scope)()

    def fence_mbarrier_init(self) -> Expr:
        return _ptx("fence.mbarrier_init.release.cluster")()

    def fence_proxy_async(self, space: str = "") -> Expr:
        return _ptx("fence.proxy.async", space)()

    def mbarrier_init(self, bar: Expr, thread_count: Expr) -> Expr:
        return _ptx("mbarrier.init.shared.b64")(bar, _u32(thread_count))

    def mbarrier_arrive(
        self, bar: Expr, *, count: Expr = None, remote: Expr = None, pred: Expr = None
    ) -> Expr:
        space, address = _barrier_at(bar, remote)
        arrivals = _u32(1 if count is None else count)
        return _ptx("mbarrier.arrive", space, "b64")(address, arrivals, **_guard(pred))

    def mbarrier_arrive_expect_tx(
        self, bar: Expr, byte_count: Expr, *, remote: Expr = None, pred: Expr = None
    ) -> Expr:
        space, address = _barrier_at(bar, remote)
        instruction = _ptx("mbarrier.arrive.expect_tx", space, "b64")
        return instruction(address, _u32(byte_count), **_guard(pred))

    def cp_async_bulk_commit_group(self) -> Expr:
        return _ptx("cp.async.bulk.commit_group")()

    def cp_async_bulk_wait_group(self, n: int = 0, read: bool = True) -> Expr:
        return _ptx("cp.async.bulk.wait_group", "read" if read else None)(n)

    def tcgen05_alloc(self, dst_ptr: Expr, n_cols: Expr, cta_group: int = 1) -> Expr:
        name = f"tcgen05.alloc.cta_group::{cta_group}.sync.aligned.shared::cta.b32"
        return _ptx(name)(dst_ptr, _u32(n_cols))

    def tcgen05_dealloc(self, taddr: Expr, n_cols: Expr, cta_group: int = 1) -> Expr:
        name = f"tcgen05.dealloc.cta_group::{cta_group}.sync.aligned.b32"
        return _ptx(name)(_u32(taddr), _u32(n_cols))

    def tcgen05_relinquish_alloc_permit(self, cta_group: int = 1) -> Expr:
        return _ptx(f"tcgen05.relinquish_alloc_permit.cta_group::{cta_group}.sync.aligned")()

    def tcgen05_commit(
        self, bar: Expr, cta_group: int = 1, cta_mask: Expr = 0, *, pred: Expr = None
    ) -> Expr:
        name = f"tcgen05.commit.cta_group::{cta_group}.mbarrier::arrive::one.shared::cluster"
        if isinstance(cta_mask, int) and cta_mask.bit_count() <= 1:
            return _ptx(name, "b64")(bar, **_guard(pred))
        mask = T.Cast("uint16", cta_mask)
        return _ptx(name, "multicast::cluster.b64")(bar, mask, **_guard(pred))

    def tcgen05_fence_before_thread_sync(self) -> Expr:
        return _ptx("tcgen05.fence::before_thread_sync")()

    def tcgen05_fence_after_thread_sync(self) -> Expr:
        return _ptx("tcgen05.fence::after_thread_sync")()

    def tcgen05_wait_ld(self) -> Expr:
        return _ptx("tcgen05.wait::ld.sync.aligned")()

    def tcgen05_wait_st(self) -> Expr:
        return _ptx("tcgen05.wait::st.sync.aligned")()

    def wgmma_fence(self) -> Expr:
        return _ptx("wgmma.fence.sync.aligned")()

    def wgmma_commit_group(self) -> Expr:
        return _ptx("wgmma.commit_group.sync.aligned")()

    def wgmma_wait_group(self, n: int) -> Expr:
        return _ptx("wgmma.wait_group.sync.aligned")(n)
