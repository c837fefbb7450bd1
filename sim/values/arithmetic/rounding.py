"""Rounding a number to a float format, in each of PTX's modes."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from warpsight.sim.values.arithmetic.bits import Bits


class Format(NamedTuple):
    """Without its sign, a float's code grows with its magnitude: `largest` is the last finite."""

    exponent: int  # bits
    mantissa: int
    largest: int
    nan: int  # the one that the card produces. A format that has none takes its largest
    overflows: bool = True  # to the code after the largest
    signed: bool = True


FORMATS = {
    "f32": Format(8, 23, 0x7F7FFFFF, 0x7FFFFFFF),
    "tf32": Format(8, 10, 0x3FBFF, 0x3FFFF),
    "bf16": Format(8, 7, 0x7F7F, 0x7FFF),
    "f16": Format(5, 10, 0x7BFF, 0x7FFF),
    "e5m2": Format(5, 2, 0x7B, 0x7F),
    "e4m3": Format(4, 3, 0x7E, 0x7F, overflows=False),
    "e3m2": Format(3, 2, 0x1F, 0x1F, overflows=False),
    "e2m3": Format(2, 3, 0x1F, 0x1F, overflows=False),
    "e2m1": Format(2, 1, 0x7, 0x7, overflows=False),
    "ue4m3": Format(4, 3, 0x7E, 0x7F, overflows=False, signed=False),
    "ue8m0": Format(8, 0, 0xFE, 0xFF, signed=False),
}
TF32_PADDING = 13  # a tf32 lies in the upper bits of its register


def rounded(
    values: np.ndarray,
    name: str,
    mode: str = "rn",
    saturate: bool = False,
    dither: np.ndarray | float = 0.0,
) -> Bits:
    """The bits of float32 or float64 `values` in a format.

    `saturate` is PTX's satfinite. Mode "rs" adds `dither`, a fraction of the last place, and cuts.
    """
    if name == "f64":
        return values.astype(np.float64).view(np.int64)
    # The first three are shortcuts for what kernels do most, and agree with the last.
    nearest_of_single = values.dtype == np.float32 and mode == "rn" and not saturate
    if name == "f32":
        codes = to_single(values, mode).view(np.uint32).astype(np.int64)
    elif name == "f16" and nearest_of_single:
        codes = _nearest_half(values).astype(np.int64)
    elif name == "bf16" and nearest_of_single:
        codes = values.astype(ml_dtypes.bfloat16).view(np.uint16).astype(np.int64)
    else:
        codes = _codes(values.astype(np.float64), FORMATS[name], mode, saturate, dither)
    if (nan := np.isnan(values)).any():
        codes[nan] = FORMATS[name].nan
    return codes << TF32_PADDING if name == "tf32" else codes


def to_single(values: np.ndarray, mode: str) -> np.ndarray:
    """NumPy rounds to nearest. Where that went the wrong way, the neighbouring code is right."""
    nearest = values.astype(np.float32, copy=False)
    if mode == "rn" or nearest is values:
        return nearest
    codes = nearest.view(np.int32)
    if mode == "rz":
        codes -= np.abs(nearest) > np.abs(values)
    elif mode == "rm":
        codes -= (nearest > values) * (codes >> 31 | 1)
    else:
        codes += (nearest < values) * (codes >> 31 | 1)
    return nearest


def _nearest_half(values: np.ndarray) -> np.ndarray:
    """NumPy's own conversion is slow on subnormals, and softmax makes many."""
    magnitude = np.minimum(np.abs(values), np.float32(65536))
    binade = np.maximum(magnitude, np.float32(2**-14)).view(np.int32) & 0x7F800000
    # Adding a number 2^13 times as large pushes the 13 spare bits out, and the CPU rounds.
    magnitude += (binade + (13 << 23)).view(np.float32)
    codes = magnitude.view(np.int32) & 0xFFF
    codes += (binade >> 13) - (127 - 14 << 10)
    codes |= values.view(np.int32) >> 16 & 0x8000
    return codes


def _codes(
    values: np.ndarray, to: Format, mode: str, saturate: bool, dither: np.ndarray | float
) -> Bits:
    """Count the magnitude in units of its last place, and round that to a whole number."""
    negative, infinite = np.signbit(values) & to.signed, np.isinf(values)
    magnitude = np.fmin(np.abs(values), 2.0**200)  # beyond every format, but finite
    has_zero = to.mantissa > 0  # else the first code is a power of two like the rest
    least = has_zero + 1 - (1 << to.exponent - 1)
    exponent = np.frexp(np.maximum(magnitude, 2.0**least))[1] - 1
    units = np.ldexp(magnitude, to.mantissa - exponent)

    cuts = {"rz": True, "rm": ~negative, "rp": negative}.get(mode, False)
    if mode == "rn":
        units = np.rint(units)
    elif mode in ("rna", "rs"):
        units = np.floor(units + (0.5 if mode == "rna" else dither))
    else:
        units = np.where(cuts, np.floor(units), np.ceil(units))
    # A carry out of the mantissa runs into the exponent, as it should.
    codes = units.astype(np.int64) + ((exponent - least).astype(np.int64) << to.mantissa)
    codes = codes if has_zero else np.maximum(codes - 1, 0)

    may_overflow = (infinite | np.logical_not(cuts)) & (to.overflows and not saturate)
    codes = np.minimum(codes, to.largest + may_overflow)
    return codes | negative.astype(np.int64) << to.exponent + to.mantissa
