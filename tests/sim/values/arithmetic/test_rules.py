"""What no H100 can show: Blackwell's forms, by examples worked from the ISA, and the plain ops."""

import math

import numpy as np
import pytest

from warpsight.sim.values.arithmetic import rule_for

NAN = math.nan


def single(number):
    return int(np.float32(number).view(np.uint32))


def pair(low, high):
    return int(np.array([low, high], np.float32).view(np.int64)[0])


def computed(op, modifiers, dtype, *args):
    """A Python float stands for an f32."""
    arrays = [np.array(single(x) if isinstance(x, float) else x) for x in args]
    with np.errstate(all="ignore"):
        return rule_for(op, tuple(modifiers), dtype)(*arrays).ravel().tolist()


@pytest.mark.parametrize(
    ("spelling", "args", "expected"),
    [
        ("add.rm.ftz.f32x2", (pair(1, -1), pair(-(2**-80), 3)), pair(1 - 2**-24, 2)),
        ("fma.rz.f32x2", (pair(2, 3), pair(4, 5), pair(1, -(2**-60))), pair(9, 15 - 2**-20)),
        # Rounding first to float64 would make a tie of it, and then go down to the even.
        ("fma.rn.f32", (1 + 2**-12, 1 + 2**-12, 2.0**-80), single(1 + 2**-11 + 2**-23)),
        ("sub.f32.f16", (0x4000, 0.5), single(1.5)),
        ("fma.rn.f32.bf16", (0x4000, 0x4040, 0.25), single(6.25)),
        ("add.rn.f32x2.f16x2.f32x2", (0x40003C00, pair(1, 2)), pair(2, 4)),
        ("mul.rz.bf16x2.f32x2.f32x2", (pair(1.999, 2), pair(1, 1)), 0x40003FFF),
        ("max.f32", (1.0, NAN, 3.0), single(3)),
        ("max.NaN.f32", (1.0, 2.0, NAN), 0x7FFFFFFF),
        ("min.abs.f32", (-3.0, 2.0, -1.0), single(1)),
        ("set.lt.s8x4", (0x01FF0005, 0x02000004), 0xFFFF0000),
        ("cvt.rn.satfinite.e2m1x2.f32", (2.5, -100.0), 0x4F),
        ("cvt.rn.satfinite.relu.e2m1x2.f32", (NAN, -1.0), 0x70),
        ("cvt.rn.satfinite.e3m2x2.f16x2", (0x3C00FC00,), 0x0C3F),
        ("cvt.rn.f16x2.e2m1x2", (0x79,), 0x4600B800),
        ("cvt.rn.f16x2.e2m3x2", (0x081F,), 0x3C004780),
        ("cvt.rp.ue8m0x2.f32", (1.01, 1.0), 0x807F),
        ("cvt.rz.satfinite.ue8m0x2.f32", (math.inf, 1.99), 0xFE7F),
        ("cvt.rn.bf16x2.ue8m0x2", (0x8000,), 0x40000040),
        ("cvt.rn.scaled::n2::ue8m0.bf16x2.e4m3x2", (0x3838, 0x807E), 0x40003F00),
        ("cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.f32", (3.0, -9.0, 0x807F), 0x6080),
        ("cvt.rn.bf16x2.s2f6x2", (0x40E0,), 0x3F80BF00),
        ("cvt.rs.bf16x2.f32", (0x3F804000, 0x3F804000, 0xC000BFFF), 0x3F813F80),
        ("cvt.rs.f16x2.f32", (0x3F800001, 0x3F800001, 0x1FFE1FFF), 0x3C003C01),
        ("cvt.rn.satfinite.tf32.f32", (math.inf,), 0x7F7FE000),
        ("fma.rn.oob.f16x2", (0x7FF73C00, 0x3C003C00, 0x3C003C00), 0x4000),
    ],
)
def test_a_form_gives_what_the_isa_says(spelling, args, expected):
    mnemonic, *modifiers = spelling.split(".")
    assert computed(f"ptx.{mnemonic}", modifiers, "", *args) == [expected]


def test_a_reduction_of_floats_takes_the_members_alone():
    values = [single(NAN), *(single(-lane) for lane in range(1, 32))]

    def reduced(modifiers, members):
        return computed("ptx.redux", f"sync.{modifiers}.f32".split("."), "", values, members)[1]

    assert reduced("max", -1) == single(-1)
    assert reduced("max.abs", 0xFF) == single(7)
    assert reduced("min.NaN", -1) == 0x7FFFFFFF


@pytest.mark.parametrize(
    ("op", "source", "dtype", "args", "expected"),
    [
        ("constant", (-1.5).hex(), "bfloat16", (), 0xBFC0),
        ("undef", "float16", "float16", (), 0x7FFF),
        ("cast", "float32x2", "float16x2", (pair(1, 2),), 0x40003C00),
        ("cast", "bfloat16x2", "float32x2", (0xC0003F80,), pair(1, -2)),
        ("cast", "float32x4", "float16x4", (1.0,), 0x3C00),  # one element of a vector statement
        ("cast", "float32", "int32", (-2.7,), -2),
        ("cast", "uint32", "float32", (-1,), single(2**32)),
        ("cast", "float32", "bool", (-0.0,), 0),
        ("cast", "bool", "float16", (1,), 0x3C00),
        ("reinterpret", "float32", "int32", (-0.0,), -(2**31)),
        ("reinterpret", "int32", "float32", (-1,), 0xFFFFFFFF),
        ("isnan", "float16", "bool", (0x7E00,), 1),
        ("sigmoid", "float32", "float32", (0.0,), single(0.5)),
        ("exp10", "float16", "float16", (0x4000,), 0x5640),
        ("rem", "float32", "float32", (-7.0, 4.0), single(-3)),
        ("mod", "float32", "float32", (-7.0, 4.0), single(1)),
        ("cuda.fmul2_rn", "uint64", "uint64", (pair(2, 3), pair(4, -5)), pair(8, -15)),
        ("cuda.make_float2", "float32", "uint64", (1.0, -2.0), pair(1, -2)),
        ("cuda.float22bfloat162_rn_from_float2", "uint64", "uint32", (pair(1, 2),), 0x40003F80),
    ],
)
def test_a_plain_op_gives_what_cuda_does(op, source, dtype, args, expected):
    assert computed(op, [source], dtype, *args) == [expected]
