"""PTX's barriers and fences, and cluster launch control."""

from warpsight.sim.frontends.decoders.instruction import Instruction, decodes, simple
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import Apply

ALL_CTAS = 0xFFFF  # as a multicast mask
IS_CANCELED = 3  # the field of a CLC response that follows the block's index

simple("bar(rier)?(.cta)?.arrive", ops.BarArrive, 2)
simple("barrier.cluster.arrive", ops.ClusterArrive)
simple("barrier.cluster.wait", ops.ClusterWait)
simple("bar.warp.sync", ops.WarpSync)
simple("fence.proxy.(alias|async)", ops.FenceProxy)
simple("fence(?!.proxy.(a|tensormap))", ops.Fence)
simple("setmaxnreg", ops.SetMaxNReg, 1)
simple("griddepcontrol", ops.Hint)
simple("nanosleep", ops.NanoSleep, 1)
simple("trap", ops.Assert)


@decodes("bar(rier)?(.cta)?.sync")
def _sync(i: Instruction) -> None:
    i.emit(ops.BarSync, i.take(), i.take(default=0))


# mbarriers

simple("mbarrier.init", ops.MbarrierInit, 2)
simple("mbarrier.inval", ops.MbarrierInval, 1)


@decodes("mbarrier.(arrive|expect_tx|complete_tx)")
def _signal(i: Instruction) -> None:
    if i.find("multicast.*"):
        raise i.refusal()
    state = i.take_results() if i.has("arrive") else ()
    barrier, amount = i.take(), i.take(default=1)
    if i.has("complete_tx"):
        i.emit(ops.MbarrierCompleteTx, barrier, amount)
    elif i.has("expect_tx"):
        i.emit(ops.MbarrierArrive, barrier, int(i.has("arrive")), amount, state)
    else:
        i.emit(ops.MbarrierArrive, barrier, amount, 0, state)


@decodes("mbarrier.(try|test)_wait")
def _try_wait(i: Instruction) -> None:
    """Without .parity it takes an arrival's state, and the model's state is just the parity."""
    done = i.take_results()
    if len(done) > 1 or not i.operands[0].in_brackets:  # a second result reports on copies
        raise i.refusal()
    i.emit(ops.MbarrierTryWait, i.take(), i.take(), done)


# Cluster launch control


@decodes("clusterlaunchcontrol.try_cancel")
def _try_cancel(i: Instruction) -> None:
    i.emit(ops.ClcTryCancel, i.take(), i.take(), ALL_CTAS if i.find("multicast.*") else 0)


@decodes("clusterlaunchcontrol.query_cancel")
def _query_cancel(i: Instruction) -> None:
    results, response, axis = i.take_results(), i.take(), i.find("get_first_ctaid::.")
    first = IS_CANCELED if i.has("is_canceled") else "xyz".index(axis[-1]) if axis else 0
    for field, result in enumerate(results, first):
        i.builder.assign(result, Apply("cancelled", (response, field), "alu"))
