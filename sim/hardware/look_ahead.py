"""What stuck warps would signal if they could go on. It turns a list of waits into a graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.lanes import lanes_by_value
from warpsight.sim.engine.tensor_maps import UnknownMap
from warpsight.sim.ir.ops import Op, SetMaxNReg, Tcgen05Dealloc
from warpsight.sim.tables import NONE, Action, BarrierKind

if TYPE_CHECKING:
    from warpsight.sim.hardware.cta import Cta
    from warpsight.sim.hardware.resident_warp import ResidentWarp

MAX_STEPS = 5000  # of each warp; several tiles of a GEMM
_FREES: dict[type, Action] = {Tcgen05Dealloc: Action.TMEM_FREE, SetMaxNReg: Action.SETMAXNREG}


def record_owed(stuck: Sequence[ResidentWarp], handlers: Handlers) -> None:
    """Fill the table `owed`. It reads the warps' next operations and carries none of them out."""
    # One cluster is explained. Any that queues for TMEM may only be held up by another.
    queued = [w.cta.cluster for w in stuck if w.blocked_on and w.blocked_on[0] == Action.TMEM_ALLOC]
    cluster = next((w for w in stuck if w.cta.cluster not in queued), stuck[0]).cta.cluster
    for cta in cluster.ctas:
        for warp in cta.warps:
            first: dict[tuple[int, Action], int] = {}
            with suppress(
                KernelFault, NeedsData, UnknownMap
            ):  # such as an answer that has not come
                for handler, site, lanes, args in islice(warp.operations, MAX_STEPS):
                    for signal in _signals(cta, lanes, *handlers.describe(handler, args)):
                        first.setdefault(signal, site)
            for (barrier, action), site in first.items():
                cta.machine.record.owed.add(warp.row, barrier, site, action)


def _signals(
    cta: Cta, lanes: int, kind: type, operands: dict[str, Any]
) -> Iterator[tuple[int, Action]]:
    """The rows of the barriers that an operation tells, each with the way that it does."""
    if kind in _FREES:
        yield NONE, _FREES[kind]
    if not issubclass(kind, Op) or kind.signals is None:
        return
    action, barrier_kind = kind.signals
    if barrier_kind == BarrierKind.CLUSTER:
        yield cta.cluster.barrier.row, action
    elif barrier_kind == BarrierKind.NAMED:
        yield cta.named_barrier(operands["barrier"]).row, action
    else:
        multicast = operands.get("multicast", 0) & (1 << len(cta.cluster.ctas)) - 1
        for address in lanes_by_value(operands["barrier"], lanes):
            yield from ((each.row, action) for each in cta.mbarriers(address, multicast))
