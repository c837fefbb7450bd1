"""Number formats by name: from bits to floats and back, and how an atomic combines two values."""

import re
from functools import cache

import ml_dtypes
import numpy as np

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.values.arithmetic.bits import Bits, integer, ordered, pack, saturated
from warpsight.sim.values.arithmetic.rounding import FORMATS, TF32_PADDING, rounded

_TVM_FLOATS = {
    "float64": "f64", "float32": "f32", "float16": "f16", "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3", "float8_e4m3": "e4m3", "float8_e5m2": "e5m2",
    "float8_e8m0fnu": "ue8m0", "float6_e3m2fn": "e3m2", "float6_e2m3fn": "e2m3",
    "float4_e2m1fn": "e2m1",
}  # fmt: skip
_TABULATED = {
    "f16": np.float16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "ue4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}
_S2F6_ONE = 64  # s2f6 is an s8 with six bits after the point
SMALLEST_NORMAL = {"f16": 2.0**-14, "bf16": 2.0**-126, "f32": 2.0**-126, "f64": 2.0**-1022}


@cache
def element_of(name: str) -> str:
    """PTX's name for one element of a type, which may be named as PTX or as TVM does."""
    name = re.sub(r"x\d+$", "", name)
    return _TVM_FLOATS.get(name) or re.sub("^int", "s", re.sub("^uint", "u", name))


def is_float(name: str) -> bool:
    return element_of(name) in (*FORMATS, "f64", "s2f6")


@cache
def width_of(name: str) -> int:
    """The bits that one element takes in a register."""
    name = element_of(name)
    return 4 if name == "e2m1" else 8 if re.match(r"u?e\d|s2f6", name) else bits_of(name)


def to_float(bits: np.ndarray, name: str) -> np.ndarray:
    """The numbers in the low bits of any integers, as float32, or as float64 for f64."""
    match name := element_of(name):
        case "f64":
            return bits.astype(np.int64).view(np.float64)
        case "f32":
            return bits.astype(np.uint32).view(np.float32)
        case "tf32":
            return (bits.astype(np.uint32) >> TF32_PADDING << TF32_PADDING).view(np.float32)
        case "bf16":
            return (bits.astype(np.uint32) << 16).view(np.float32)
    return _table(name).take(bits.astype(np.uint16 if name == "f16" else np.uint8, copy=False))


@cache
def _table(name: str) -> np.ndarray:
    codes = np.arange(1 << 16, dtype=np.uint16) if name == "f16" else np.arange(256, dtype=np.uint8)
    if name in _TABULATED:
        to = FORMATS[name]
        used = codes & (1 << to.signed + to.exponent + to.mantissa) - 1
        return used.view(_TABULATED[name]).astype(np.float32)
    if name == "s2f6":
        return _table("s8") / _S2F6_ONE
    return integer(codes.astype(np.int64), name).astype(np.float32)


def from_float(values: np.ndarray, name: str) -> Bits:
    """The nearest in a format, with ties to even. One that has no infinity saturates."""
    name, shape, values = element_of(name), np.shape(values), np.atleast_1d(values)
    with np.errstate(all="ignore"):
        if name in FORMATS or name == "f64":
            return rounded(values, name).reshape(shape)
        if name == "s2f6":
            name, values = "s8", np.where(np.isnan(values), 127, values * _S2F6_ONE)
        whole = saturated(np.rint(np.nan_to_num(values)), name)
    return (whole & (1 << bits_of(name)) - 1).reshape(shape)


def is_subnormal(values: np.ndarray, name: str) -> np.ndarray:
    return (np.abs(values) < SMALLEST_NORMAL[name]) & (values != 0)


def flushed(values: np.ndarray, name: str) -> np.ndarray:
    """PTX's ftz: a subnormal becomes the zero of its sign."""
    small = np.abs(values) < SMALLEST_NORMAL[name]
    return values * ~small if small.any() else values


def extreme(operation: str, a: np.ndarray, b: np.ndarray, keep_nan: bool = False) -> np.ndarray:
    """The "min" or "max" of floats. -0 is less than +0, and a NaN loses unless it is kept."""
    best = np.maximum(a, b) if operation == "max" else np.minimum(a, b)
    if (np.abs(best) > 0).all():
        return best
    best = np.where(a == b, np.where(np.signbit(a) == (operation == "min"), a, b), best)
    return best if keep_nan else np.where(np.isnan(a), b, np.where(np.isnan(b), a, best))


def combine(operation: str, dtype: str, old: Bits, value: Bits, flush: bool = False) -> Bits:
    """What an atomic or a reduction leaves in memory, zero-extended.

    `flush` is for global memory, where adding float32 flushes subnormals.
    """
    name, width = element_of(dtype), width_of(dtype)
    shape = np.broadcast_shapes(np.shape(old), np.shape(value))
    old, value = np.atleast_1d(old, value)
    shifts = range(0, width * lanes_of(dtype), width)
    with np.errstate(all="ignore"):
        new = [_combined(operation, name, old >> by, value >> by, flush) for by in shifts]
    return pack(new, width).reshape(shape)


def _combined(operation: str, name: str, old: Bits, value: Bits, flush: bool) -> Bits:
    if operation in ("exch", "cas"):
        return np.broadcast_arrays(old, value)[1].copy()
    if is_float(name):
        a, b = to_float(old, name), to_float(value, name)
        if operation == "add" and flush and name == "f32":
            return rounded(flushed(flushed(a, name) + flushed(b, name), name), name)
        return rounded(a + b if operation == "add" else extreme(operation, a, b), name)
    a, b = ordered(old, name), ordered(value, name)
    if operation == "inc":
        return np.where(a >= b, 0, old + 1)
    if operation == "dec":
        return np.where((a == 0) | (a > b), value, old - 1)
    return _ON_INTEGERS[operation](a, b).astype(np.int64)


_ON_INTEGERS: dict[str, np.ufunc] = {
    "add": np.add, "min": np.minimum, "max": np.maximum,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
}  # fmt: skip
