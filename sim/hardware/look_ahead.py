"""What stuck warps would signal if they could go on. It turns a list of waits into a graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.tables import Action

if TYPE_CHECKING:
    from warpsight.sim.engine.warp import Warp
    from warpsight.sim.hardware.cta import Cta

MAX_STEPS = 5000  # of each warp; several tiles of a GEMM


def record_owed(stuck: Sequence[Warp]) -> None:
    """Fill the table `owed`. It reads the warps' next operations and carries none of them out."""
    # One cluster is explained. Any that queues for TMEM may only be held up by another.
    queued = [w.cta.cluster for w in stuck if w.blocked_on and w.blocked_on[0] == Action.TMEM_ALLOC]
    cluster = next((w for w in stuck if w.cta.cluster not in queued), stuck[0]).cta.cluster
    for cta in cluster.ctas:
        for warp in cta.warps:
            first: dict[tuple[int, Action], int] = {}
            with suppress(KernelFault, NeedsData):  # such as an answer that has not come
                for handler, site, _, args in islice(warp.operations, MAX_STEPS):
                    for signal in _signals(cta, handler.__name__, args):
                        first.setdefault(signal, site)
            for (barrier, action), site in first.items():
                warp.record.owed.add(warp.row, barrier, site, action)


def _signals(cta: Cta, name: str, args: tuple[Any, ...]) -> Iterator[tuple[int, Action]]:
    def mbarriers(address: int, multicast: int, action: Action) -> Iterator[tuple[int, Action]]:
        return ((barrier.row, action) for barrier in cta.mbarriers(address, multicast))

    match name:
        case "mbarrier_arrive" | "mbarrier_complete" | "copy_arrive":
            yield from mbarriers(args[0], 0, Action.MBARRIER_ARRIVE)
        case "mma_commit":
            yield from mbarriers(args[0], args[1], Action.MMA_COMMIT)
        case "peer_copy":
            yield from mbarriers(args[1], 0, Action.TMA_LOAD)
        case "tma_load" | "bulk_load":
            yield from mbarriers(args[1], args[2], Action.TMA_LOAD)
        case "clc_query":
            everyone = (1 << len(cta.cluster.ctas)) - 1
            yield from mbarriers(args[1], args[2] and everyone, Action.CLC_QUERY)
        case "barrier_arrive" | "barrier_sync":
            yield cta.named_barrier(args[0]).row, Action.BARRIER_ARRIVE
        case "cluster_arrive":
            yield cta.cluster.barrier.row, Action.BARRIER_ARRIVE
