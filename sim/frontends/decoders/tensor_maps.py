"""PTX's instructions that change a tensor map, and their fences."""

from warpsight.sim.frontends.decoders.instruction import Instruction, decodes, simple
from warpsight.sim.ir import ops
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import Expr

simple("tensormap.cp_fenceproxy", ops.TensorMapCpFenceProxy, 2)
simple("fence.proxy.tensormap::generic.release", ops.TensorMapRelease)
simple("fence.proxy.tensormap::generic.acquire", ops.TensorMapAcquire, 1)


@decodes("tensormap.replace.tile")
def _replace(i: Instruction) -> None:
    address, field = i.take(), i.modifiers[2]
    dimension: Expr = i.take() if len(i.operands) > 1 else 0
    value = wrap(i.take(), "uint64" if i.has("b64") else "uint32")
    i.emit(ops.TensorMapReplace, address, field, dimension, value)
