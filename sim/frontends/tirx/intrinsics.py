"""TIRx's own calls, such as `T.cuda.mbarrier_wait`: one entry each. PTX is in `ptx.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.frontends.decoders.warp_wide import LANE, reduce, shuffle, vote
from warpsight.sim.frontends.tirx.expressions import Memory, dtype_of, loaded
from warpsight.sim.ir.casts import cast, data, wrap
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import (
    Apply,
    Assign,
    Expr,
    If,
    Jump,
    Missing,
    Op,
    Ref,
    Statement,
    While,
    parts,
    walk,
)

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
        return data(*map(reader.expr, call.args), unit=_UNITS[name], what=name)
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
    reader.out.append(Jump(reader.site, kind))


def _shuffle_decoder(mode: str) -> Decoder:
    return lambda r, call: shuffle(r.expr(call.args[1]), mode, *map(r.expr, call.args[2:4]))


for _mode, _suffix in {"idx": "", "up": "_up", "down": "_down", "bfly": "_xor"}.items():
    decodes(f"tvm_warp_shuffle{_suffix}", f"cuda.__shfl{_suffix}_sync")(_shuffle_decoder(_mode))

_DECODERS |= {
    "cuda.elect_sync": lambda r, call: Apply("elect"),
    "cuda.thread_rank": lambda r, call: Apply("thread"),
    "cuda.__activemask": lambda r, call: Apply("active"),
    "tvm_warp_activemask": lambda r, call: Apply("active"),
    "cuda.any_sync": lambda r, call: vote("any", r.expr(call.args[1])),
    "cuda.ballot_sync": lambda r, call: vote("ballot", r.expr(call.args[1])),
    "popcount": lambda r, call: apply("popcount", r.expr(call.args[0]), unit="alu"),
    "cuda.ffs_u32": lambda r, call: apply("first_set", r.expr(call.args[0]), unit="alu"),
    "cuda.clock64": lambda r, call: Missing("the clock"),
    "cuda.mov_sreg": lambda r, call: _special_register(str(call.args[1].value)),
    "tvm_stack_alloca": lambda r, call: Missing("a tensor map that is never encoded"),
    "break_loop": lambda r, call: jump(r, "break"),
    "continue_loop": lambda r, call: jump(r, "continue"),
    "thread_return": lambda r, call: jump(r, "return"),
    "cuda.warp_sync": lambda r, call: r.op("other"),
    "cuda.printf": lambda r, call: r.op("other"),
    "cuda.trap_when_assert_failed": lambda r, call: r.op("other"),
    "cuda.nano_sleep": lambda r, call: r.op("sleep", r.expr(call.args[0])),
    "cuda.thread_fence": lambda r, call: r.op("fence"),
    "cuda.cta_sync": lambda r, call: r.op("barrier_sync", 0, 0),
    "cuda.warpgroup_sync": lambda r, call: r.op("barrier_sync", r.expr(call.args[0]), 128),
    "cuda.reduce_add_sync_u32": lambda r, call: reduce("add", r.expr(call.args[1])),
    "cuda.reduce_min_sync_u32": lambda r, call: reduce("min", r.expr(call.args[1])),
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
    if is_float(source) or is_float(target):
        return data(reader.expr(call.args[0]))
    if lanes_of(source) == lanes_of(target):
        return cast(reader.expr(call.args[0]), source, target)
    # The elements change size: lay them end to end, lowest first, and cut out the one asked for.
    wanted, size = reader.vector_lane, bits_of(source)
    bits: Expr = 0
    for lane in range(lanes_of(source)):
        reader.vector_lane = lane
        element = apply("and_", reader.expr(call.args[0]), (1 << size) - 1)
        bits = apply("or_", bits, apply("lshift", element, lane * size))
    reader.vector_lane = wanted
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
    return place.base if isinstance(place, Memory) else Missing("the address of a register")


@decodes("handle_add_byte_offset", "ptr_byte_offset")
def _offset(reader: Reader, call: Any) -> Expr:
    return apply("add", *map(reader.expr, call.args[:2]))


@decodes("if_then_else")
def _if_then_else(reader: Reader, call: Any) -> Expr:
    condition = reader.expr(call.args[0])
    result = Ref(reader.new_variable())
    arms, values = [], []
    for node in call.args[1:]:
        with reader.nested() as statements:
            values.append(reader.expr(node))
        arms.append((*statements, Assign(reader.site, result, values[-1])))
    if not any(isinstance(s, Op | Assign) for arm in arms for s in walk(arm[:-1])):
        return apply("select", condition, *values, unit="alu")
    reader.out.append(If(reader.site, condition, *arms))  # only one side's loads may happen
    return result


@decodes("cuda.ldg")
def _read_only_load(reader: Reader, call: Any) -> Expr:
    address, dtype = reader.expr(call.args[0]), dtype_of(call)
    reader.op("load", bits_of(dtype) // 8, address, space="global")
    return reader.keep(loaded("global", address, dtype))


@decodes("cuda.atomic_add", "cuda.atomic_cas")
def _atomic(reader: Reader, call: Any) -> Expr:
    address, *operands = map(reader.expr, call.args)
    space = "shared" if Apply("rank") in parts(address) else "global"
    return reader.atomic(space, call.op.name[-3:], dtype_of(call), address, *operands[::-1])


@decodes("cuda.wait_until")
def _wait_until(reader: Reader, call: Any) -> None:
    """A loop that polls a word of global memory."""
    word, address, dtype = call.args[0], reader.expr(call.args[1]), dtype_of(call.args[0])
    with reader.nested() as head:
        reader.op("poll", bits_of(dtype) // 8, address, space="global")
        reader.assign(word, loaded("global", address, dtype))
        waits = apply("eq", reader.expr(call.args[2]), 0)
    reader.out.append(While(reader.site, tuple(head), waits, ()))


@decodes("tvm_access_ptr")
def _access_pointer(reader: Reader, call: Any) -> Expr:
    base, index = map(reader.expr, call.args[1:3])
    return apply("add", base, apply("mul", index, bits_of(dtype_of(call.args[0])) // 8))


@decodes("cuda.float22half2")
def _convert_pair(reader: Reader, call: Any) -> None:
    """Two elements at once, through pointers."""
    to, source = call.args[-2:]
    reader.assign(to, data(reader.expr(source.args[0]), unit="convert"))


@decodes("cuda.warp_reduce")
def _warp_reduce(reader: Reader, call: Any) -> Expr:
    value = reader.expr(call.args[0])
    for _ in range(reader.constant(call.args[2], "A reduction's width").bit_length() - 1):
        value = reader.keep(value)
        value = Missing("a warp reduction", (value, Apply("shuffle", (value, 0), "shuffle")), "fma")
    return value


@decodes("cuda.func_call")
def _source_function(reader: Reader, call: Any) -> Expr:
    """A call of CUDA source text. Only the helpers that tile primitives lower to are known."""
    name, *args = call.args[:-1]
    if name.value == "tvm_builtin_pointer_offset":
        element = args[0].args[0]
        size = bits_of(dtype_of(element)) // 8
        return apply("add", reader.expr(args[0]), apply("mul", reader.expr(args[1]), size))
    if name.value.startswith("tvm_builtin_cast_"):  # two elements at once, through pointers
        reader.assign(args[0], data(reader.expr(args[1].args[0]), unit="convert"))
        return 0
    raise reader.refuse(f"the CUDA source function {name.value}")


@decodes("cuda.mbarrier_wait", "cuda.mbarrier_wait_acquire_cluster")
def _mbarrier_wait(reader: Reader, call: Any) -> None:
    reader.op("mbarrier_wait", *map(reader.expr, call.args[:2]))


@decodes("cuda.cluster_sync")
def _cluster_sync(reader: Reader, call: Any) -> None:
    reader.op("cluster_arrive")
    reader.op("cluster_wait")


@decodes("tvm_storage_sync")
def _storage_sync(reader: Reader, call: Any) -> None:
    if call.args[0].value == "warp":
        reader.op("other")
    elif call.args[0].value.startswith("shared"):
        reader.op("barrier_sync", 0, 0)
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
