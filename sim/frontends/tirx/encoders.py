"""TIRx's calls that encode descriptors for the tensor cores, and tensor maps for TMA."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from tvm.backend.cuda.cpp import descriptors

from warpsight.sim.frontends.tirx.intrinsics import decodes
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import PARAMETER_MAPS, TENSOR_SHIFT, Apply
from warpsight.sim.ir.operators import apply
from warpsight.sim.launch import TensorMap, map_from_arguments

if TYPE_CHECKING:
    from warpsight.sim.frontends.tirx.read import Reader


@decodes("cuda.tcgen05_encode_matrix_descriptor", "cuda.wgmma_encode_matrix_descriptor")
def _matrix_descriptor(reader: Reader, call: Any) -> None:
    address, leading, stride = map(reader.expr, call.args[1:4])
    swizzle = reader.constant(call.args[4], "A descriptor's swizzle")
    # Bits 61 to 63 say the same on both chips: Hopper's two-bit field is their upper part.
    value = apply("and_", apply("rshift", address, 4), 0x3FFF, unit="alu")
    version, mode = int("tcgen05" in call.op.name), (0, 6, 4, 2, 1)[swizzle]
    for field, shift in ((leading, 16), (stride, 32), (version << 46 | mode << 61, 0)):
        value = apply("or_", value, apply("lshift", field, shift))
    reader.write(call.args[0], value)


@decodes("cuda.tcgen05_encode_instr_descriptor")
def _instruction_descriptor(reader: Reader, call: Any) -> None:
    d, a, b = (str(arg.value) for arg in call.args[1:4])
    m, n, k, *flags = (reader.constant(x, "An MMA shape") for x in call.args[4:])
    value = descriptors.encode_instr_descriptor_dense_uint32(m, n, k, d, a, b, *flags)
    reader.write(call.args[0], wrap(int(value), "uint32"))


@decodes("cuda.tcgen05_encode_instr_descriptor_block_scaled")
def _block_scaled_descriptor(reader: Reader, call: Any) -> None:
    dtypes = (str(arg.value) for arg in call.args[1:5])
    m, n, k, *flags = (reader.constant(x, "An MMA shape") for x in call.args[8:])
    encode = descriptors.encode_instr_descriptor_block_scaled_uint32
    reader.write(call.args[0], int(encode(m, n, k, *dtypes, *flags)))


@decodes("cuda.runtime_instr_desc")
def _choose_scales(reader: Reader, call: Any) -> None:
    """It sets which byte of a word holds the scales."""
    with reader.destination(call.args[0]) as descriptor:
        reader.assign(descriptor, Apply("with_scale_ids", (descriptor, reader.expr(call.args[1]))))


@decodes("tensormap_encode_tiled")
def _encode_tensor_map(reader: Reader, call: Any) -> None:
    pointer, *sizes = (reader.constant(arg, "A tensor map") for arg in call.args[1:])
    attrs = call.attrs
    modes = (
        attrs.interleave,
        attrs.swizzle,
        attrs.l2_promotion,
        attrs.oob_fill,
        attrs.force_cu_dtype,
    )
    described = map_from_arguments(
        attrs.descriptor_dtype, int(attrs.rank), *sizes, *map(int, modes)
    )
    _add_map(reader, call.args[0], pointer, described)


@decodes("tvm_call_packed")
def _call_runtime(reader: Reader, call: Any) -> None:
    if call.args[0].value != "runtime.cuTensorMapEncodeTiled":
        raise reader.refuse(f"the host's call of {call.args[0].value}")
    rank, pointer, *numbers = (reader.constant(arg, "A tensor map") for arg in call.args[3:])
    _add_map(reader, call.args[1], pointer, map_from_arguments(call.args[2].value, rank, *numbers))


def _add_map(reader: Reader, variable: Any, pointer: int, described: TensorMap) -> None:
    number, offset = divmod(pointer, 1 << TENSOR_SHIFT)
    reader.values[variable] = PARAMETER_MAPS[len(reader.maps)]
    reader.maps.append(replace(described, tensor=list(reader.tensors)[number - 1], offset=offset))
