"""The formats against ml_dtypes, and the shortcuts against the general way of rounding."""

import ml_dtypes
import numpy as np
import pytest

from warpsight.sim.values.arithmetic import fragments
from warpsight.sim.values.arithmetic.formats import combine, from_float, to_float
from warpsight.sim.values.arithmetic.rounding import rounded

NARROW = ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
NARROW += ["float6_e3m2fn", "float6_e2m3fn", "float4_e2m1fn"]


@pytest.mark.parametrize("name", NARROW)
def test_every_number_and_every_tie_rounds_as_in_ml_dtypes(name):
    dtype = np.dtype(name)
    with np.errstate(invalid="ignore"):
        numbers = to_float(np.arange(1 << ml_dtypes.finfo(dtype).bits), name).astype(np.float64)
    numbers = np.unique(numbers[np.isfinite(numbers)])
    ties = ((numbers[1:] + numbers[:-1]) / 2).astype(np.float32)
    near = np.nextafter(ties, np.float32(np.inf)), np.nextafter(ties, np.float32(-np.inf))
    values = np.concatenate([numbers.astype(np.float32), ties, *near])
    expected = values.astype(dtype).view(f"u{dtype.itemsize}")
    np.testing.assert_array_equal(from_float(values, name), expected)
    np.testing.assert_array_equal(from_float(values.astype(np.float64), name), expected)


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_the_shortcuts_agree_on_any_bits(name):
    values = to_float(np.random.default_rng(0).integers(0, 2**32, 100_000), "f32")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(rounded(values, name), rounded(values.astype("f8"), name))


@pytest.mark.parametrize(
    ("name", "values", "bits"),
    [
        ("e4m3", [1e9, -np.inf, np.nan], [0x7E, 0xFE, 0x7F]),
        ("e5m2", [1e9, -np.inf, np.nan], [0x7C, 0xFC, 0x7F]),
        ("e2m1", [1e9, -np.inf, np.nan], [7, 15, 7]),
        ("ue8m0", [0, 2.0**-127, 1, 2.0**127, np.nan], [0, 0, 127, 254, 255]),
        ("ue4m3", [1, 448], [0x38, 0x7E]),
        ("tf32", [1 + 2**-11, 1 + 3 * 2**-11], [0x3F800000, 0x3F804000]),
        ("s4", [-9, -1.5, 2.5, 9], [8, 14, 2, 7]),
        ("uint8", [-9, 300], [0, 255]),
    ],
)
def test_the_ends_of_a_format(name, values, bits):
    assert from_float(np.array(values), name).tolist() == bits


def test_only_the_bits_of_the_format_are_read():
    assert to_float(np.array([0x3F801FFF]), "tf32") == 1
    assert to_float(np.array([-0x4400], np.int16), "f16") == -1
    assert to_float(np.array([0xF2], np.uint8), "e2m1") == 1
    assert to_float(np.array([0x1F]), "s4") == -1


def test_an_atomic_takes_tvms_names_and_any_shape():
    assert combine("add", "float16x2", np.array(0x3C004000), np.array(0x3C003C00)) == 0x40004200
    assert combine("min", "int32", np.array([5, -1]), np.array(2)).tolist() == [2, 0xFFFFFFFF]


def test_a_transposed_load_of_bytes_gives_each_lane_four_rows_of_a_column():
    rows = np.arange(512).astype(np.uint8).reshape(32, 16)
    found = fragments.ldmatrix("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8", rows)
    assert found[:, 5].tolist() == [0x71615141, 0x79695949]


def test_a_load_of_narrow_elements_gives_each_a_byte():
    rows = np.tile(np.array([0x10, 0x32, 0x54, 0x76] * 4, np.uint8), (32, 1))
    found = fragments.ldmatrix("ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64", rows)
    assert found[0, :2].tolist() == [0x03020100, 0x07060504]
