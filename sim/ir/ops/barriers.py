"""Barriers, and cluster launch control, which answers through one."""

from warpsight.sim.ir.ops.op import Integer, Op, Results, Signals, Spaces
from warpsight.sim.tables import Action, BarrierKind


class MbarrierInit(Op, frozen=True):
    barrier: Integer
    count: Integer


class MbarrierInval(Op, frozen=True):
    barrier: Integer


class MbarrierArrive(Op, frozen=True):
    """Every active lane expects `size` bytes and then arrives `count` times, which may be 0."""

    barrier: Integer
    count: Integer
    size: Integer
    state: Results = ()

    signals = Signals(Action.MBARRIER_ARRIVE)
    permeable = True


class MbarrierCompleteTx(Op, frozen=True):
    """Every active lane reports `size` bytes, in place of a copy that it leaves out."""

    barrier: Integer
    size: Integer

    signals = Signals(Action.MBARRIER_ARRIVE)


class MbarrierWait(Op, frozen=True):
    """A loop of try_wait, until the phase of this parity has ended."""

    barrier: Integer
    parity: Integer

    blocks = True
    probed_as = Action.MBARRIER_WAIT


class MbarrierTryWait(Op, frozen=True):
    """One try_wait or test_wait. It says whether the phase has ended, and does not block."""

    barrier: Integer
    parity: Integer
    done: Results = ()


class BarArrive(Op, frozen=True):
    barrier: Integer  # its number
    threads: Integer

    signals = Signals(Action.BARRIER_ARRIVE, BarrierKind.NAMED)
    aligned = "warp"


class BarSync(Op, frozen=True):
    barrier: Integer
    threads: Integer = 0  # 0 is all that have not exited

    signals = Signals(Action.BARRIER_ARRIVE, BarrierKind.NAMED)
    blocks = True
    probed_as = Action.BARRIER_WAIT
    aligned = "warp"


class ClusterArrive(Op, frozen=True):
    signals = Signals(Action.BARRIER_ARRIVE, BarrierKind.CLUSTER)
    aligned = "warp"


class ClusterWait(Op, frozen=True):
    blocks = True
    probed_as = Action.BARRIER_WAIT
    aligned = "warp"


class ClcTryCancel(Op, frozen=True):
    """Asks for the work of a cluster that has not started. The answer comes like a copy."""

    response: Integer
    barrier: Integer
    multicast: Integer  # a mask of CTAs, or 0 for its own

    proxy = "async"
    writes = Spaces(smem="response")
    signals = Signals(Action.CLC_QUERY)
    probed_as = Action.CLC_QUERY
