"""PTX instructions, by their name in TVM's table: barriers here, other families beside it.

To add one, register a decoder that emits an Op, and give that Op a handler in
`model/operations.py`. Instructions that only compute are in `ptx_arithmetic.py`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from warpsight.sim.frontends.decoders import arithmetic as ptx_arithmetic
from warpsight.sim.frontends.decoders import copies as ptx_copies  # noqa: F401
from warpsight.sim.frontends.decoders import memory as ptx_memory  # noqa: F401
from warpsight.sim.frontends.decoders import tensor as ptx_tensor  # noqa: F401
from warpsight.sim.frontends.decoders.instruction import DECODERS, Instruction, decodes, simple
from warpsight.sim.ir.program import Apply, If, Op, variables

if TYPE_CHECKING:
    from warpsight.sim.frontends.tirx.read import Reader


def decode(reader: Reader, name: str, args: list[Any]) -> None:
    instruction = Instruction(reader, name, args)
    decoder = DECODERS.get(name) or ptx_arithmetic.decoder_for(instruction)
    if decoder is None:
        raise reader.refuse(f"the instruction {instruction.spelling}")
    if instruction.predicate is None:
        decoder(instruction)
    else:
        reader.guarded(reader.expr(instruction.predicate), lambda: decoder(instruction))


simple("bar(rier)?_sync(_count)?", "barrier_sync", "a", "b")
simple("bar(rier)?_arrive", "barrier_arrive", "a", "b")
simple("barrier_cluster_arrive", "cluster_arrive")
simple("barrier_cluster_wait", "cluster_wait")
simple("fence|fence_mbarrier_init|fence_proxy_tensormap_.*", "fence")
simple("fence_proxy", "fence_proxy")
simple("setmaxnreg", "set_registers", "nreg")
simple("bar_warp_sync|griddepcontrol", "other")


# mbarriers

simple("mbarrier_init", "mbarrier_init", "addr", "count")
simple("mbarrier_inval", "mbarrier_invalidate", "addr")
simple("mbarrier_complete_tx", "mbarrier_complete", "addr", "tx_count")


@decodes("mbarrier_arrive(_nocount|(_count|_expect_tx)?(_state)?)")
def _arrive(i: Instruction) -> None:
    """The state that it can return stands for a phase, of which a wait needs only the parity."""
    i.op("mbarrier_arrive", i.value("addr"), i.value("count", default=1), i.value("tx_count"))
    i.returns(Apply("arrived_in"))


@decodes("mbarrier_expect_tx")
def _expect(i: Instruction) -> None:
    i.op("mbarrier_arrive", i.value("addr"), 0, i.value("tx_count"))


@decodes("mbarrier_(try|test)_wait(_parity(_no_hint)?|_hint)?")
def _try_wait(i: Instruction) -> None:
    """In a loop that polls it, this is a wait. Anywhere else it is a look that does not block."""
    reader, address, parity = i.reader, i.value("addr"), i.value("phase", "state")
    polled = variables(reader.expr(i.results[0])) & reader.polled
    done = 1 if polled else reader.keep(Apply("phase_done", (address, parity)))
    passes, fails = Op(reader.site, "mbarrier_wait", (address, parity)), Op(reader.site, "look")
    reader.out.append(If(reader.site, done, (passes,), (fails,)))
    i.returns(done)


# Cluster launch control


@decodes("clusterlaunchcontrol_try_cancel")
def _try_cancel(i: Instruction) -> None:
    i.op("clc_query", i.value("addr"), i.value("mbar"), int(bool(i.mods["multicast"])))


@decodes("clusterlaunchcontrol_query_cancel_.*")
def _read_answer(i: Instruction) -> None:
    """Fields 0 to 2 of an answer are the block's index, and field 3 says that there is one."""
    query = i.mods["query"]
    fields = [3] if query == "is_canceled" else ["xyz".find(query[-1])]
    if len(i.results) > 1:
        fields = [0, 1, 2, 3]
    i.returns(*(Apply("cancelled", (i.value("response"), field), "alu") for field in fields))
