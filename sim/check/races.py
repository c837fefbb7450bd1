"""Accesses to the same memory that nothing orders, or that lack the fence between them."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from warpsight.sim.analysis.deadlock import repeated_phase
from warpsight.sim.analysis.wording import finding, line_of, memory_name, who_at
from warpsight.sim.check.accesses import (
    Access,
    Piece,
    accesses_of,
    conflicts_of,
    pieces_of,
)
from warpsight.sim.check.order import AgentKind, Order
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, Space

# What each access is called, and what tells others that it is over.
_ACCESSES: dict[int, tuple[str, str]] = {
    Action.TMA_LOAD: ("TMA load", "a wait on the barrier that counts its bytes"),
    Action.CLC_QUERY: ("CLC query", "a wait on the barrier that counts its bytes"),
    Action.TMA_STORE: ("TMA store", "its commit_group and wait_group"),
    Action.MMA: ("MMA", "a wait on its tcgen05.commit, or wgmma.wait_group before the arrival"),
    Action.TMEM_LOAD: ("TMEM load", "tcgen05.wait::ld and then a barrier"),
    Action.TMEM_STORE: ("TMEM store", "tcgen05.wait::st and then a barrier"),
    Action.TMEM_ALLOC: ("tcgen05.alloc", "a barrier"),
    Action.TMEM_FREE: ("tcgen05.dealloc", "a barrier"),
    Action.SHARED_LOAD: ("load", "a barrier"),
    Action.SHARED_STORE: ("store", "a barrier"),
}
_OWN_TMEM = {Action.TMEM_LOAD, Action.TMEM_STORE}
_USES_TMEM = {*_OWN_TMEM, Action.MMA}
_BOOKKEEPING = {Action.TMEM_ALLOC, Action.TMEM_FREE}
_WAITS = (Action.MBARRIER_WAIT, Action.BARRIER_WAIT)
Report = Callable[[Run, Access, Access], Finding]


def find_races(run: Run, order: Order) -> Iterator[Finding]:
    """One finding for each pair of sites."""
    sites = run.spans["site"].tolist()
    last_fence = _latest(run, Action.FENCE_AFTER_SYNC)
    reported = set()
    for earlier, later in _neighbours(run, order):
        if report := _fault(order, earlier, later, last_fence[later.span]):
            key = report, sites[earlier.span], sites[later.span]
            if key not in reported:
                reported.add(key)
                spans, place = (earlier.span, later.span), _place(run, earlier, later)
                yield replace(report(run, earlier, later), spans=spans, place=place)


def _neighbours(run: Run, order: Order) -> Iterator[tuple[Access, Access]]:
    """Each access, with every agent's last conflicting one. That one is ordered if any is not."""
    pieces = pieces_of(run)
    conflicts = conflicts_of(list(dict.fromkeys(p for some in pieces.values() for p in some)))
    clusters: dict[int, dict[Piece, dict[int, Access]]] = defaultdict(lambda: defaultdict(dict))
    for access in accesses_of(run, order, pieces):
        history = clusters[order.cluster[order.warp[access.span]]]
        for piece in conflicts[access.piece]:
            for earlier in history[piece].values():
                yield earlier, access
        history[access.piece][access.done[0]] = access


def _fault(order: Order, earlier: Access, later: Access, fence: int) -> Report | None:
    first, second = order.action[earlier.span], order.action[later.span]
    if first == second == Action.MMA and order.before(earlier.span, later.span):
        return None  # the tensor core keeps the order in which they were issued
    if earlier.span == later.span:
        return None
    in_tmem = later.piece.space == Space.TMEM
    if in_tmem and first in _BOOKKEEPING and second in _BOOKKEEPING:
        return None  # the allocator's own matter: see resources.py
    own = first in _OWN_TMEM and order.warp[earlier.span] == order.warp[later.span]
    if own and second in _OWN_TMEM:
        return None  # a warp's loads and stores go through one port, in order
    if not order.knows(later.span, earlier.done):
        used = order.first_use.get(earlier.span)
        return _no_load_wait if used and order.before(used, later.span) else _race
    if first == Action.SHARED_STORE and second in (Action.TMA_STORE, Action.MMA):
        fenced = order.knows(later.span, order.stamp(earlier.span, AgentKind.FENCED))
        return None if fenced else _no_proxy_fence
    if in_tmem and not own and first in _USES_TMEM and second in _USES_TMEM:
        return None if fence != NONE and order.knows(fence, earlier.done) else _no_tmem_fence
    return None


def _latest(run: Run, action: Action) -> list[int]:
    """For each span, its warp's last span with this action."""
    latest, result = [NONE] * len(run.warps), []
    matches = (run.spans["action"] == action).tolist()
    for span, (warp, found) in enumerate(zip(run.spans["warp"].tolist(), matches, strict=True)):
        if found:
            latest[warp] = span
        result.append(latest[warp])
    return result


def _last_wait(run: Run, span: int) -> int:
    earlier = run.spans[:span]
    waits = (earlier["warp"] == run.spans["warp"][span]) & np.isin(earlier["action"], _WAITS)
    return int(np.flatnonzero(waits).max(initial=NONE))


def _called(run: Run, access: Access) -> str:
    name = _ACCESSES[int(run.spans["action"][access.span])][0]
    return f"{name} by {who_at(run, access.span)}"


def _place(run: Run, earlier: Access, later: Access) -> str:
    extent = earlier.piece.shared_with(later.piece)
    assert extent
    return memory_name(run, later.piece.rank, later.piece.space, *extent)


def _race(run: Run, earlier: Access, later: Access) -> Finding:
    verb = "writes" if later.piece.writes else "reads"
    if run.spans["action"][later.span] == Action.TMEM_FREE:
        verb = "frees"
    name, remedy = _ACCESSES[int(run.spans["action"][earlier.span])]
    sentences = [
        f"The {_called(run, later)} {verb} {_place(run, earlier, later)} while the "
        f"{_called(run, earlier)} may still be {'writing' if earlier.piece.writes else 'reading'}"
        f" there. Nothing orders them. That {name} is only known to be over after {remedy}."
    ]
    for access in (later, earlier):
        wait = _last_wait(run, access.span)
        is_mbarrier = wait != NONE and run.spans["action"][wait] == Action.MBARRIER_WAIT
        if is_mbarrier and (stale := repeated_phase(run, wait)):
            sentences.append(stale)
            break
    # The reader is the one that gets the wrong numbers.
    victim = later if earlier.piece.writes else earlier
    return finding(run, "race", run.spans["site"][victim.span], " ".join(sentences))


def _no_proxy_fence(run: Run, earlier: Access, later: Access) -> Finding:
    message = (
        f"The {_called(run, later)} reads {_place(run, earlier, later)} through the async proxy, "
        f"with no fence.proxy.async since the {_called(run, earlier)}. "
        "Put one after the writes and before the barrier."
    )
    # Kernels that feed an MMA without the fence are known to work.
    is_mma = run.spans["action"][later.span] == Action.MMA
    site = run.spans["site"][later.span]
    return finding(run, "proxy-fence", site, message, "warning" if is_mma else "error")


def _no_load_wait(run: Run, earlier: Access, later: Access) -> Finding:
    message = (
        f"No tcgen05.wait::ld follows the {_called(run, earlier)} before the {_called(run, later)} "
        f"overwrites {_place(run, earlier, later)}. Only the use of the loaded registers ends it."
    )
    return finding(run, "tmem-wait", run.spans["site"][earlier.span], message, "warning")


def _no_tmem_fence(run: Run, earlier: Access, later: Access) -> Finding:
    message = (
        f"No tcgen05.fence::after_thread_sync stands between the wait at "
        f"{line_of(run, _last_wait(run, later.span))} and the {_called(run, later)}, which must "
        f"follow the {_called(run, earlier)} in {_place(run, earlier, later)}."
    )
    return finding(run, "fence-after-sync", run.spans["site"][later.span], message, "warning")
