"""TIRx's own operators, casts and calls on floats, most of them as the PTX that they become."""

import math
from collections.abc import Callable

import numpy as np

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.values.arithmetic.bits import Bits, integer, pack, unsigned
from warpsight.sim.values.arithmetic.formats import (
    element_of,
    from_float,
    is_float,
    to_float,
    width_of,
)
from warpsight.sim.values.arithmetic.forms import Form, Rule, elementwise, ptx_rule

# "{}" stands for the arguments' type.
_AS_PTX = {
    "add": "add.{}", "sub": "sub.{}", "mul": "mul.{}", "div": "div.{}", "fma": "fma.{}",
    "min": "min.{}", "max": "max.{}", "fabs": "abs.{}", "sqrt": "sqrt.{}",
    "eq": "setp.eq.{}", "ne": "setp.neu.{}", "lt": "setp.lt.{}", "le": "setp.le.{}",
    "gt": "setp.gt.{}", "ge": "setp.ge.{}",
    "isnan": "testp.notanumber.{}", "isinf": "testp.infinite.{}", "isfinite": "testp.finite.{}",
    "cuda.hmin2": "min.bf16x2", "cuda.hmax2": "max.bf16x2",
    "cuda.fmul2_rn": "mul.f32x2", "cuda.fadd2_rn": "add.f32x2",
    "cuda.fdividef": "div.approx.f32",
    "cuda.half2float": "cvt.f32.f16", "cuda.bfloat162float": "cvt.f32.bf16",
    "cuda.bfloat1622float2": "cvt.f32x2.bf16x2",
    "cuda.float22bfloat162_rn_from_float2": "cvt.bf16x2.f32x2",
}  # fmt: skip

# CUDA's library is within a few units in the last place of these.
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "exp": np.exp, "exp2": np.exp2, "exp10": lambda x: 10**x, "pow": np.power,
    "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p,
    "sin": np.sin, "cos": np.cos, "tanh": np.tanh, "erf": np.vectorize(math.erf, otypes="d"),
    "rsqrt": lambda x: 1 / np.sqrt(x), "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint, "nearbyint": np.rint,
    "rem": np.fmod,
    "floordiv": lambda a, b: np.floor(a / b), "mod": lambda a, b: a - np.floor(a / b) * b,
}  # fmt: skip

_HELPERS: dict[str, Rule] = {
    "cuda.make_float2": lambda x, y: pack((x, y), 32),
    "cuda.float2_x": lambda pair: unsigned(pair, 32),
    "cuda.float2_y": lambda pair: unsigned(pair >> 32, 32),
    "cuda.float_as_uint": lambda x: unsigned(x, 32),
    "cuda.uint_as_float": lambda x: unsigned(x, 32),
    "cuda.wgmma_noop_barrier": lambda x: unsigned(x, 32),
    "cuda.float22bfloat162_rn": lambda *xs: _narrowed(xs, "bf16"),
    "cuda.fp8x4_e4m3_from_float4": lambda *xs: _narrowed(xs, "e4m3"),
}


def plain_rule(op: str, modifiers: tuple[str, ...], dtype: str) -> Rule | None:
    """A vector statement is read one element at a time, so a type's lanes seldom count here."""
    if op in _HELPERS:
        return _HELPERS[op]
    if op in ("constant", "undef"):
        return _constant(float.fromhex(modifiers[0]) if op == "constant" else math.nan, dtype)
    source = modifiers[0] if modifiers else dtype
    if op in ("cast", "reinterpret"):
        return (_cast if op == "cast" else _reinterpret)(source, dtype)
    name, spelling = element_of(source), _AS_PTX.get(op, "{}")
    if "{}" in spelling and not is_float(name):
        return None
    if op == "copysign":
        backwards = _ptx(f"copysign.{name}")
        return backwards and (lambda magnitude, sign: backwards(sign, magnitude))
    if op in _FUNCTIONS:
        function = _FUNCTIONS[op]
        return lambda *args: from_float(
            function(*(to_float(arg, name).astype(np.float64) for arg in args)), name
        )
    return _ptx(spelling.format(name)) if op in _AS_PTX else None


def _ptx(spelling: str) -> Rule | None:
    mnemonic, *modifiers = spelling.split(".")
    return ptx_rule(Form(mnemonic, tuple(modifiers)))


def _narrowed(singles: tuple[Bits, ...], name: str) -> Bits:
    return pack([from_float(to_float(x, "f32"), name) for x in singles], width_of(name))


def _constant(number: float, dtype: str) -> Rule | None:
    if is_float(dtype):
        bits = from_float(np.array(number), dtype)
    elif math.isnan(number) and "int" in dtype:
        bits = np.array(integer(np.array(-1), element_of(dtype)))  # a NaN in every float format
    else:
        return None
    bits.flags.writeable = False
    return lambda: bits


def _cast(source: str, target: str) -> Rule | None:
    old, new = element_of(source), element_of(target)
    if not all(is_float(name) or name[1:].isdigit() or name == "bool" for name in (old, new)):
        return None
    if new == "bool":
        return lambda a: (to_float(a, old) != 0).astype(np.int64)
    old = "u8" if old == "bool" else old
    if not is_float(new):
        # C converts to a short integer by way of an int.
        wide = _ptx(f"cvt.rzi.{new[0]}{max(bits_of(new), 32)}.{old}")
        return wide and (lambda a: integer(wide(a), new))
    # CUDA's types of 8 bits and fewer saturate, and its scales round up.
    mode = "rp" if new == "ue8m0" else "rn"
    one = _ptx(f"cvt.{mode}{'.satfinite' * (width_of(new) <= 8)}.{new}.{old}")
    is_pair = lanes_of(target) == 2 and is_float(old) and "f64" not in (old, new)
    return elementwise(one, target, (source,)) if one and is_pair else one


def _reinterpret(source: str, target: str) -> Rule:
    width = bits_of(target) * (1 if lanes_of(source) == lanes_of(target) else lanes_of(target))
    kind = f"{'s' if target.startswith('int') else 'u'}{min(width, 64)}"
    return lambda a: integer(a, kind).copy()
