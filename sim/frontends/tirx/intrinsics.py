"""TIRx's own calls, such as `T.cuda.mbarrier_wait`: one entry each."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.frontends.decoders import decode as decode_ptx
from warpsight.sim.frontends.decoders.instruction import Instruction, Operand
from warpsight.sim.frontends.decoders.memory import space_of
from warpsight.sim.frontends.decoders.warp_wide import (
    FULL_MASK,
    LANE,
    reduce,
    shuffle,
    shuffle_bounds,
    vote,
)
from warpsight.sim.frontends.tirx.expressions import (
    InMemory,
    bytes_of,
    dtype_of,
    made_by,
    reinterpreted,
)
from warpsight.sim.frontends.tirx.inline_asm import read_wrapper
from warpsight.sim.ir import ops
from warpsight.sim.ir.casts import cast, wrap
from warpsight.sim.ir.expr import Apply, Data, Expr, Missing, parts
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import Assign, If, Jump, Statement, While, walk

if TYPE_CHECKING:
    from warpsight.sim.frontends.tirx.read import Reader

Decoder = Callable[["Reader", Any], Expr | None]
_DECODERS: dict[str, Decoder] = {}

# Calls that only compute on tensor data, and the unit that each one occupies.
_ARITHMETIC = {
    "": "cuda.make_float2 cuda.float2_x cuda.float2_y cuda.float_as_uint cuda.uint_as_float fabs"
    " cuda.wgmma_noop_barrier undef",
    "alu": "isnan isinf isfinite copysign cuda.hmin2 cuda.hmax2 cuda.bfloat162float"
    " cuda.half2float cuda.bfloat1622float2",
    "fma": "fma",
    "packed": "cuda.fmul2_rn cuda.fadd2_rn",
    "convert": "cuda.float22bfloat162_rn cuda.float22bfloat162_rn_from_float2"
    " cuda.fp8x4_e4m3_from_float4",
    "special": "exp exp2 exp10 log log2 log10 log1p sqrt rsqrt tanh sigmoid erf sin cos pow"
    " floor ceil round trunc nearbyint cuda.fdividef",
}
_UNITS = {name: unit for unit, names in _ARITHMETIC.items() for name in names.split()}


def decode(reader: Reader, name: str, call: Any) -> Expr:
    if name in _UNITS:
        args, types = tuple(map(reader.expr, call.args)), tuple(map(dtype_of, call.args))
        return Data(name, args, _UNITS[name], dtype_of(call), types)
    if name not in _DECODERS:
        raise reader.refuse(f"T.{name}")
    return _DECODERS[name](reader, call) or 0


def decodes(*names: str) -> Callable[[Decoder], Decoder]:
    def register(decoder: Decoder) -> Decoder:
        _DECODERS.update(dict.fromkeys(names, decoder))
        return decoder

    return register


def why_unknown(value: Expr, earlier: list[Statement]) -> str:
    """What keeps a value of the host code from being a constant."""
    assigned = [s.value for s in earlier if isinstance(s, Assign)]
    missing = (part.why for part in parts(value, *assigned) if isinstance(part, Missing))
    return next(missing, "a value that is only known at run time")


def jump(reader: Reader, kind: Any) -> None:
    reader.emit(Jump(reader.site, kind))


def _shuffle_decoder(mode: str) -> Decoder:
    def decoder(reader: Reader, call: Any) -> Expr:
        value, operand, width = map(reader.expr, call.args[1:4])
        return shuffle(value, mode, operand, shuffle_bounds(mode, width))

    return decoder


def emit_ptx(reader: Reader, spelling: str, *operands: Expr) -> None:
    """For a call that stands for one PTX instruction."""
    decode_ptx(Instruction(reader, spelling, (Operand((value,)) for value in operands)))


def _args(reader: Reader, call: Any) -> tuple[Expr, ...]:
    return tuple(reader.expr(arg) for arg in call.args if type(arg).__name__ != "StringImm")


for _mode, _suffix in {"idx": "", "up": "_up", "down": "_down", "bfly": "_xor"}.items():
    decodes(f"tvm_warp_shuffle{_suffix}", f"cuda.__shfl{_suffix}_sync")(_shuffle_decoder(_mode))

_DECODERS |= {
    "cuda.elect_sync": lambda r, call: Apply("elect"),
    "cuda.thread_rank": lambda r, call: Apply("thread"),
    "cuda.__activemask": lambda r, call: Apply("active"),
    "tvm_warp_activemask": lambda r, call: Apply("active"),
    "cuda.any_sync": lambda r, call: vote("any", *_args(r, call)[::-1]),
    "cuda.ballot_sync": lambda r, call: vote("ballot", *_args(r, call)[::-1]),
    "popcount": lambda r, call: apply("popcount", r.expr(call.args[0]), unit="alu"),
    "cuda.ffs_u32": lambda r, call: apply("first_set", r.expr(call.args[0]), unit="alu"),
    "cuda.clock64": lambda r, call: Missing("the clock"),
    "cuda.mov_sreg": lambda r, call: _special_register(str(call.args[1].value)),
    "tvm_stack_alloca": lambda r, call: Missing("a tensor map that is never encoded"),
    "break_loop": lambda r, call: jump(r, "break"),
    "continue_loop": lambda r, call: jump(r, "continue"),
    "thread_return": lambda r, call: jump(r, "return"),
    "cuda.warp_sync": lambda r, call: emit_ptx(r, "bar.warp.sync", FULL_MASK),
    "cuda.printf": lambda r, call: r.emit(ops.Hint(r.site, spelling="printf")),
    "cuda.trap_when_assert_failed": lambda r, call: r.emit(ops.Assert(r.site, *_args(r, call))),
    "cuda.nano_sleep": lambda r, call: emit_ptx(r, "nanosleep.u32", *_args(r, call)),
    "cuda.thread_fence": lambda r, call: emit_ptx(r, "fence.sc.gpu"),
    "cuda.cta_sync": lambda r, call: emit_ptx(r, "bar.sync", 0),
    "cuda.warpgroup_sync": lambda r, call: emit_ptx(r, "bar.sync", *_args(r, call), 128),
    "cuda.reduce_add_sync_u32": lambda r, call: reduce("add", *_args(r, call)[::-1]),
    "cuda.reduce_min_sync_u32": lambda r, call: reduce("min", *_args(r, call)[::-1]),
    "isnullptr": lambda r, call: apply("eq", r.expr(call.args[0]), 0),
    "assume": lambda r, call: None,
    "cuda.iket_mark": lambda r, call: None,
}


def _special_register(name: str) -> Expr:
    known = {"laneid": LANE, "cluster_ctarank": Apply("rank")}
    known |= {f"ctaid.{axis}": Apply("block", (i,)) for i, axis in enumerate("xyz")}
    return known.get(name, Missing(f"the special register %{name}"))


@decodes("cuda.cvta_generic_to_shared", "cuda.smem_addr_from_uint64", "tvm_thread_invariant")
def _unchanged(reader: Reader, call: Any) -> Expr:
    return reader.expr(call.args[0])


@decodes("reinterpret")
def _reinterpret(reader: Reader, call: Any) -> Expr:
    source, target = dtype_of(call.args[0]), dtype_of(call)
    packs = lanes_of(source) > lanes_of(target) == 1 and made_by(call.args[0], "Shuffle")
    if (is_float(source) or is_float(target)) and not packs:
        return reinterpreted(reader.expr(call.args[0]), source, target)
    if lanes_of(source) == lanes_of(target):
        return cast(reader.expr(call.args[0]), source, target)
    # The elements change size: lay them end to end, lowest first, and cut out the one asked for.
    wanted, size = reader.vector_lane, bits_of(source)
    bits: Expr = 0
    for lane in range(lanes_of(source)):
        reader.vector_lane = lane
        element = reader.expr(call.args[0])
        if is_float(source):
            element = reinterpreted(element, source.rpartition("x")[0], f"uint{size}")
        element = apply("and_", element, (1 << size) - 1)
        bits = apply("or_", bits, apply("lshift", element, lane * size))
    reader.vector_lane = wanted
    if is_float(target):
        return reinterpreted(bits, f"uint{bits_of(target)}", target)
    return wrap(apply("rshift", bits, wanted % lanes_of(target) * bits_of(target)), target)


@decodes("address_of")
def _address_of(reader: Reader, call: Any) -> Expr:
    element = call.args[0]
    if type(element).__name__ == "Var":  # a tensor map
        return reader.expr(element)
    return reader.address(element.source, element.indices[0])


@decodes("buffer_data")
def _buffer_data(reader: Reader, call: Any) -> Expr:
    place = reader.buffers[call.args[0]]
    return place.base if isinstance(place, InMemory) else Missing("the address of a register")


@decodes("handle_add_byte_offset", "ptr_byte_offset")
def _offset(reader: Reader, call: Any) -> Expr:
    return apply("add", *map(reader.expr, call.args[:2]))


@decodes("if_then_else")
def _if_then_else(reader: Reader, call: Any) -> Expr:
    condition = reader.expr(call.args[0])
    result = reader.temporary(dtype_of(call))
    arms, values = [], []
    for node in call.args[1:]:
        with reader.nested() as statements:
            values.append(reader.expr(node))
        arms.append((*statements, Assign(reader.site, result, values[-1])))
    if not any(isinstance(s, Op | Assign) for arm in arms for s in walk(arm[:-1])):
        return apply("select", condition, *values, unit="alu")
    reader.emit(If(reader.site, condition, *arms))  # only one side's loads may happen
    return result


@decodes("cuda.ldg")
def _read_only_load(reader: Reader, call: Any) -> Expr:
    return reader.load("global", reader.expr(call.args[0]), dtype_of(call))[0]


@decodes("cuda.atomic_add", "cuda.atomic_cas")
def _atomic(reader: Reader, call: Any) -> Expr:
    (address, *expected, value), dtype = _args(reader, call), dtype_of(call)
    where, old = (
        (bytes_of(dtype), (reader.keep(address),), space_of(address)),
        reader.temporary(dtype),
    )
    operands = (value,), tuple(expected), (old,)
    reader.emit(ops.Atomic(reader.site, *where, call.op.name[-3:], dtype, *operands))
    return old


@decodes("cuda.wait_until")
def _wait_until(reader: Reader, call: Any) -> None:
    """A loop that polls a word of global memory."""
    word, address, dtype = call.args[0], reader.expr(call.args[1]), dtype_of(call.args[0])
    with reader.nested() as head:
        with reader.destination(word) as result:
            reader.emit(ops.CoherentLoad(reader.site, bytes_of(dtype), address, (result,)))
        waits = apply("eq", reader.expr(call.args[2]), 0)
    reader.emit(While(reader.site, tuple(head), waits, ()))


@decodes("tvm_access_ptr")
def _access_pointer(reader: Reader, call: Any) -> Expr:
    base, index = map(reader.expr, call.args[1:3])
    return apply("add", base, apply("mul", index, bits_of(dtype_of(call.args[0])) // 8))


@decodes("cuda.float22half2")
def _convert_pair(reader: Reader, call: Any) -> None:
    _cast_pair(reader, *call.args[-2:])


def _cast_pair(reader: Reader, to: Any, source: Any) -> None:
    """Two elements at once, through pointers."""
    target, given = (f"{dtype_of(pointer.args[0])}x2" for pointer in (to, source))
    pair = reader.element(source.args[0], given)
    reader.write(to, Data("cast", (pair,), "convert", target, (given,)), target)


@decodes("cuda.func_call")
def _source_function(reader: Reader, call: Any) -> Expr:
    """A call of CUDA source text. The helpers of tile primitives are known by their names."""
    name, *args = call.args[:-1]
    if name.value == "tvm_builtin_pointer_offset":
        element = args[0].args[0]
        size = bits_of(dtype_of(element)) // 8
        return apply("add", reader.expr(args[0]), apply("mul", reader.expr(args[1]), size))
    if name.value.startswith("tvm_builtin_cast_"):
        _cast_pair(reader, *args)
        return 0
    return read_wrapper(reader, call)


@decodes("cuda.mbarrier_wait", "cuda.mbarrier_wait_acquire_cluster")
def _mbarrier_wait(reader: Reader, call: Any) -> None:
    scope = "cluster" if call.op.name.endswith("cluster") else "cta"
    spelling = f"mbarrier.try_wait.parity.acquire.{scope}.shared::cta.b64"
    reader.emit(ops.MbarrierWait(reader.site, *map(reader.expr, call.args[:2]), spelling=spelling))


@decodes("cuda.cluster_sync")
def _cluster_sync(reader: Reader, call: Any) -> None:
    emit_ptx(reader, "barrier.cluster.arrive.aligned")
    emit_ptx(reader, "barrier.cluster.wait.aligned")


@decodes("tvm_storage_sync")
def _storage_sync(reader: Reader, call: Any) -> None:
    if call.args[0].value == "warp":
        emit_ptx(reader, "bar.warp.sync", FULL_MASK)
    elif call.args[0].value.startswith("shared"):
        emit_ptx(reader, "bar.sync", 0)
    else:
        raise reader.refuse("a grid-wide barrier")


@decodes("cuda.get_tmem_addr")
def _tmem_address(reader: Reader, call: Any) -> Expr:
    base, row, column = map(reader.expr, call.args)
    return apply("add", apply("add", base, apply("lshift", row, 16)), column, unit="alu")


# IKET's ranges compile to nothing unless profiling, but they make good labels.


@decodes("cuda.iket_range_start", "cuda.iket_range_push")
def _open_range(reader: Reader, call: Any) -> None:
    reader.labels.append(str(call.args[0].value))


@decodes("cuda.iket_range_end", "cuda.iket_range_pop")
def _close_range(reader: Reader, call: Any) -> None:
    del reader.labels[-1:]


_DECODERS["cuda.iket_sentinel_token"] = lambda r, call: None
