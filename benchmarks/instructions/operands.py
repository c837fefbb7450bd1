"""Seeded operands, of which about half are edges: zeros, subnormals, ties, overflow and NaNs."""

import zlib

import numpy as np
from programs import register_bits

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.values.arithmetic.formats import element_of, from_float, width_of

_WIDE_FLOATS = ("f16", "bf16", "f32", "f64")
# Where some float format or integer type ends, or a tie lies.
_BOUNDARIES = [0.5, 1.5, 2.5, 6, 127.5, 255.5, 448, 464, 57344, 61440, 65504, 65520, 32767.5]
_BOUNDARIES += [2.0**n for n in (-150, -149, -127, -126, -25, -24, -14, -10, 31, 32, 63, 64, 127)]


def column(name: str, lanes: int) -> np.ndarray:
    """The operand "f32/1" of every lane: the second of any instruction that takes an f32 there."""
    kind, position = name.split("/")
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    bits = _registers(kind, rng, lanes)
    if position == "1" and not kind.startswith(("matrix", "random")):  # a = b, a = -b and nearly
        first = column(f"{kind}/0", lanes).astype(np.int64)
        change = rng.choice(np.array([0, 0, 1, -1 << register_bits(kind) - 1]), lanes)
        bits = np.where(rng.random(lanes) < 0.15, first ^ change * (kind != "pred"), bits)
    if kind in _WIDE_FLOATS and int(position) < 3:
        # Results just under the smallest normal number show whether ftz looks before rounding.
        one, least = int(from_float(np.array(1.0), kind)), _smallest_normal(kind)
        bits[:4] = [[least, least + 1, least, least], [one - 1, one - 2, one, one + 1], [0] * 4][
            int(position)
        ]
    return bits.astype(f"<u{register_bits(kind) // 8}")


def _registers(kind: str, rng: np.random.Generator, lanes: int) -> np.ndarray:
    if kind == "pred":
        return rng.integers(0, 2, lanes)
    name = element_of(kind.removeprefix("matrix."))
    if name == "random" or name.startswith("cvt_scale"):
        return _any_bits(rng, lanes)
    width, make = width_of(name), _matrix if kind.startswith("matrix") else _elements
    count = 32 // width if kind.startswith("matrix") else lanes_of(kind)
    if count == 1:
        return make(name, rng, lanes)
    return sum((make(name, rng, lanes) & (1 << width) - 1) << width * at for at in range(count))


def _any_bits(rng: np.random.Generator, lanes: int) -> np.ndarray:
    return rng.integers(-(2**63), 2**63, lanes)


def _mixed(rng: np.random.Generator, *columns: np.ndarray) -> np.ndarray:
    return np.choose(rng.integers(0, len(columns), len(columns[0])), columns)


def _smallest_normal(name: str) -> int:
    return 1 << {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}[name]


def _tied(bits: np.ndarray, places: int, rng: np.random.Generator) -> np.ndarray:
    """The low bits become 100...0, or a neighbour of that."""
    low = rng.integers(0, places, len(bits))
    return ((bits >> low | 1) << low) + rng.choice([-1, 0, 0, 1], len(bits))


def _elements(name: str, rng: np.random.Generator, lanes: int) -> np.ndarray:
    anything = _any_bits(rng, lanes)
    if name not in _WIDE_FLOATS and name[0] not in "sub":
        return anything  # the formats of 8 bits have few codes
    width = bits_of(name)
    top = -1 << width - 1
    if name not in _WIDE_FLOATS:
        edges = rng.choice(np.array([0, 1, -1, top, top + 1, ~top]), lanes)
        shorter = anything >> rng.integers(64 - width, 64, lanes)
        counts = rng.integers(0, 32, lanes), rng.integers(0, 70, lanes)
        return _mixed(rng, anything, edges, shorter, _tied(shorter, width - 1, rng), *counts)

    least = _smallest_normal(name)
    one, infinity = from_float(np.array([1, np.inf]), name).tolist()
    special = [0, 0, 0, 1, least - 1, least, one, infinity - 1, infinity, infinity, infinity + 1]
    edges = rng.choice(np.array([*special, ~top]), lanes)
    boundaries = from_float(rng.choice(_BOUNDARIES, lanes), name) + rng.integers(-1, 2, lanes)
    moderate = from_float(rng.normal(0, 3, lanes), name)
    wide = from_float(2 ** rng.uniform(-27, 18, lanes), name)
    tied, tiny = _tied(wide, least.bit_length() - 1, rng), rng.integers(0, 4 * least, lanes)
    kinds = edges, edges, boundaries, moderate, moderate, wide, tied, tiny, anything
    return _mixed(rng, *kinds) ^ top * rng.integers(0, 2, lanes)


def _matrix(name: str, rng: np.random.Generator, lanes: int) -> np.ndarray:
    """Even warps get small integers, whose sums are exact. Every eighth warp gets some edges."""
    if name[0] in "su" or name == "b1":
        return _elements(name, rng, lanes) if name == "s32" else _any_bits(rng, lanes)
    warp, stored = np.arange(lanes) // 32, "f32" if name == "tf32" else name
    numbers = np.where(warp % 2, rng.normal(0, 2, lanes), rng.integers(-3, 4, lanes))
    is_edge = (warp % 8 == 7) & (rng.random(lanes) < 0.05)
    return np.where(is_edge, _elements(stored, rng, lanes), from_float(numbers, stored))
