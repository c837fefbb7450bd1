"""Every Data node that a front end can make has a rule."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from tvm.backend.cuda.ptx import table

from tests.sim.frontends.test_instruction_set import Numbered
from warpsight.sim.frontends.decoders.arithmetic import UNITS
from warpsight.sim.frontends.tirx import intrinsics, ptx
from warpsight.sim.ir.expr import TWO_RESULTS, Data, parts
from warpsight.sim.ir.program import Assign
from warpsight.sim.values.arithmetic import rule_for

# The first three are newer than the ISA that the rules follow. The rest round four elements with
# random bits, and it does not say which element gets which.
NO_RULE = {"pzo", "ue5m3x2", "scaled::n1::ue8m0", "e4m3x4", "e5m2x4", "e3m2x4", "e2m3x4", "e2m1x4"}
ARITY = {"fma": 3, "undef": 0, "cuda.fp8x4_e4m3_from_float4": 4}
ARITY |= dict.fromkeys(("copysign", "pow", "cuda.make_float2", "cuda.hmin2", "cuda.hmax2"), 2)
ARITY |= dict.fromkeys(("cuda.fmul2_rn", "cuda.fadd2_rn", "cuda.fdividef"), 2)
ARITY["cuda.float22bfloat162_rn"] = 2
FLOATS = ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
FLOATS += ["float8_e8m0fnu", "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]


def nodes_of(name, entry):
    for tokens in itertools.product(*((*s.choices, *[""] * s.optional) for s in entry.slots)):
        if entry.check and entry.check(table.mods(entry, tokens)):
            continue
        count = sum(lanes for *_, lanes in table.operand_layout(entry, table.mods(entry, tokens)))
        reader = Numbered({})
        reader.variable_count = count
        strings = [SimpleNamespace(value=text) for text in (*tokens, "")]
        ptx.read_call(reader, name, [*range(count), *strings])
        values = [s.value for s in reader.out if isinstance(s, Assign)]
        for node in parts(*values):
            if isinstance(node, Data) and node.op.startswith("ptx."):
                yield node, 2 if TWO_RESULTS in node.modifiers else 1


def check(op, modifiers, dtype, arity, results=1):
    """It takes any bits in any shapes that broadcast, and leaves them as they were."""
    rule = rule_for(op, modifiers, dtype)
    assert rule, (op, modifiers, dtype)
    rng = np.random.default_rng(0)
    args = [rng.integers(-(2**63), 2**63, shape) for shape in [(2, 1), (), (32,), (1,), ()][:arity]]
    for arg in args:
        arg.flags.writeable = False
    with np.errstate(all="ignore"):
        found = rule(*args)
    found = found if isinstance(found, tuple) else (found,)
    assert len(found) == results, (op, modifiers)
    for each in found:
        assert each.dtype == np.int64, (op, modifiers, dtype)
        assert np.broadcast_shapes(each.shape, (2, 32)) == (2, 32)


def test_every_ptx_form_has_a_rule():
    entries = {n: e for n, e in table.TABLE.items() if e.ptx_name.split(".")[0] in UNITS}
    found = [each for name, entry in entries.items() for each in nodes_of(name, entry)]
    assert len(found) > 5000
    for node, results in found:
        if NO_RULE & set(node.modifiers):
            assert rule_for(node.op, node.modifiers, node.dtype) is None
        else:
            check(node.op, node.modifiers, node.dtype, len(node.args), results)


@pytest.mark.parametrize("dtype", FLOATS[:4])
def test_every_call_and_operator_has_a_rule(dtype):
    for name in intrinsics._UNITS:
        check(name, (dtype,) * ARITY.get(name, 1), dtype, ARITY.get(name, 1))
    for name in ("add", "sub", "mul", "div", "rem", "floordiv", "mod", "min", "max"):
        check(name, (dtype,), dtype, 2)
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        check(name, (dtype,), "bool", 2)


def test_every_cast_has_a_rule():
    others = ["bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"]
    for one, other in itertools.product(FLOATS, FLOATS + others):
        check("cast", (one,), other, 1)
        check("cast", (other,), one, 1)


@pytest.mark.parametrize(
    "fields",
    [
        ("ptx.frobnicate", ("f32",), ""),
        ("frobnicate", (), "float32"),
        ("cast", ("float32",), "float8_e4m3fnuz"),
        ("add", ("float8_e3m4",), "float8_e3m4"),
    ],
)
def test_what_is_not_known_has_no_rule(fields):
    assert rule_for(*fields) is None
