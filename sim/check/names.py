"""What findings call an operation, and say of its wait."""

from typing import Any

from warpsight.sim.analysis.wording import counted, line_of, who_at
from warpsight.sim.check.order import Order
from warpsight.sim.engine.lanes import active
from warpsight.sim.ir import ops
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE

_NAMES: dict[type, str] = {
    ops.TmaLoad: "TMA load",
    ops.BulkLoad: "bulk load",
    ops.BulkCopyToPeer: "bulk copy",
    ops.TmaStore: "TMA store",
    ops.BulkStore: "bulk store",
    ops.ClcTryCancel: "CLC query",
    ops.CpAsync: "cp.async",
    ops.Load: "load",
    ops.CoherentLoad: "load",
    ops.LdMatrix: "ldmatrix",
    ops.Store: "store",
    ops.StAsync: "st.async",
    ops.StMatrix: "stmatrix",
    ops.Atomic: "atomic",
    ops.Tcgen05Mma: "MMA",
    ops.Wgmma: "wgmma",
    ops.MmaSync: "mma.sync",
    ops.Tcgen05Cp: "tcgen05.cp",
    ops.Tcgen05Ld: "TMEM load",
    ops.Tcgen05St: "TMEM store",
    ops.MbarrierArrive: "arrival",
}


def name_of(op: Any) -> str:
    """The others go by the start of their PTX spelling, such as "tcgen05.alloc"."""
    return _NAMES.get(type(op)) or ".".join(op.spelling.split(".")[:2]) or type(op).__name__


def called(run: Run, op: Any, span: int) -> str:
    """Such as "TMA load by TMA (warp 4) at ring.py:70"."""
    return f"{name_of(op)} by {who_at(run, span)}"


def lanes_named(mask: int) -> str:
    lanes = active(mask)
    return f"lane {lanes[0]}" if len(lanes) == 1 else f"{len(lanes)} lanes"


def lax_wait(run: Run, order: Order, span: int, until: int) -> list[str]:
    """A sentence, if the last wait_group after some work and before `until` does not cover it."""
    tracks, warp = order.op[span].tracks, order.warp[span]
    own = order.from_on(span)
    alike = {
        each: op.tracks.part
        for each in own
        if each < until and (op := order.op[each]) and tracks and op.tracks
        if op.tracks.work == tracks.work and order.lanes[each] & order.lanes[span]
    }
    wait = max((each for each in alike if hasattr(order.op[each], "pending")), default=NONE)
    after, done = next((each for each in own if each > wait), NONE), order.completion(span)
    if wait == NONE or (
        order.knows_at_exit(warp, done) if after == NONE else order.knows(after, done)
    ):
        return []
    why = "no commit_group comes before it"
    if any(part == "commits" and each < wait for each, part in alike.items()):
        why = f"it lets {counted(order.op[wait].pending, 'group')} run on"
    return [f"The wait_group at {line_of(run, wait)} does not cover it, because {why}."]
