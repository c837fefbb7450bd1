"""The PTX reader, on kernels written by hand. They need no compiler."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.ptx import intervals
from warpsight.sim.frontends.ptx.kernel import Argument, PtxKernel, decode_ptx
from warpsight.sim.gpu import load_gpu
from warpsight.sim.ir import ops
from warpsight.sim.ir.operators import INFIX, apply
from warpsight.sim.ir.program import For, Site, While, contains, operations, walk
from warpsight.sim.launch import Launch, Tensor
from warpsight.sim.values.execution import Executable

# Each thread ends by storing %r9, and starts with its number in %r1 and `n` in %r2.
KERNEL = """
.extern .shared .align 16 .b8 smem[];
.visible .entry k(.param .u64 k_0, .param .u32 k_1)
{
    .reg .pred %p<5>; .reg .b32 %r<10>; .reg .b64 %rd<4>;
    .loc 1 1 0
    ld.param.b64 %rd1, [k_0]; ld.param.b32 %r2, [k_1];
    mov.u32 %r1, %tid.x; mov.b32 %r9, 0; mov.b32 %r3, 0;
    BODY
    mad.wide.u32 %rd2, %r1, 4, %rd1;
    st.global.b32 [ %rd2 + 0 ], { %r9 };
    ret;
}
.file 1 "/kernels/mine.py"
.file 2 "/library/standard.py"
"""
THREADS = range(32)


def decoded(body, n=0):
    arguments = Argument("tensor", "out"), Argument("bits", value=n)
    one = 1, 1, 1
    text = KERNEL.replace("BODY", body)
    kernel = PtxKernel("k", text, arguments, one, one, 32, 64, files=("/kernels/mine.py",))
    return decode_ptx(Launch(kernel, tensors={"out": Tensor((32,), "int32")}, registers=32))


def results(program):
    out = np.full(32, -1, np.int32)
    assert Executable(program).run({"out": out.view(np.uint8)}, load_gpu("h100")).fault is None
    return out.tolist()


def test_lanes_that_part_at_a_branch_meet_again():
    program = decoded("""
        setp.lt.u32 %p1, %r1, 10; @%p1 bra LOW;
        setp.eq.u32 %p2, %r1, 20; @%p2 bra DONE;
        mov.b32 %r9, 200; bra.uni JOIN;
        LOW: mov.b32 %r9, 100;
        JOIN: add.s32 %r9, %r9, %r1;
        DONE:""")
    assert results(program) == [0 if t == 20 else t + (100 if t < 10 else 200) for t in THREADS]


@pytest.mark.parametrize(("n", "total"), [(10, 0 + 3 + 6 + 9), (9, 0 + 3 + 6), (-5, 0)])
def test_a_loop_that_tests_at_its_bottom_is_counted(n, total):
    body = "L: add.s32 %r9, %r9, %r3; add.s32 %r3, %r3, 3; setp.lt.s32 %p1, %r3, %r2; @%p1 bra L;"
    program = decoded(body, n)
    assert contains(program.body, For) and not contains(program.body, While)
    assert results(program) == [total] * 32


def test_a_loop_with_two_ways_out_and_one_inside_it():
    program = decoded("""
        OUTER: mov.b32 %r4, 0;
        INNER: add.s32 %r9, %r9, 1; setp.gt.s32 %p1, %r9, %r1; @%p1 bra OUT;
        add.s32 %r4, %r4, 1; setp.lt.s32 %p2, %r4, 4; @%p2 bra INNER;
        add.s32 %r3, %r3, 1; setp.lt.s32 %p3, %r3, 3; @%p3 bra OUTER;
        neg.s32 %r9, %r9;
        OUT:""")
    assert results(program) == [t + 1 if t < 12 else -12 for t in THREADS]


def test_a_table_of_branches():
    program = decoded("""
        rem.u32 %r3, %r1, 3;
        TABLE: .branchtargets A, B, C; brx.idx %r3, TABLE;
        A: add.s32 %r9, %r9, 1;
        B: add.s32 %r9, %r9, 10;
        C:""")
    assert results(program) == [(11, 10, 0)[t % 3] for t in THREADS]


def test_integers_wrap_and_keep_their_signs():
    program = decoded("shl.b32 %r3, %r1, 27; shr.s32 %r4, %r3, 30; bfe.s32 %r5, %r1, 0, 2;"
                      "mad.lo.s32 %r9, %r4, 10, %r5;")  # fmt: skip
    signed = 0, 1, -2, -1
    assert results(program) == [10 * signed[t >> 3] + signed[t & 3] for t in THREADS]


def test_a_carry_passes_from_word_to_word():
    program = decoded("add.cc.u32 %r3, %r1, -16; addc.u32 %r4, 0, 0;"
                      "sub.cc.u32 %r3, %r1, 8; subc.u32 %r9, %r4, 0;")  # fmt: skip
    assert results(program) == [(t >= 16) - (t < 8) for t in THREADS]


def test_spin_waits_whose_labels_repeat_become_waits():
    spin = """{ .reg .pred done; wait:
        mbarrier.try_wait.parity.shared::cta.b64 done, [%r3], PARITY; @!done bra.uni wait; }"""
    program = decoded("mov.b32 %r3, smem;" + "".join(spin.replace("PARITY", p) for p in "10"))
    assert [wait.parity for wait in operations(program.body, ops.MbarrierWait)] == [1, 0]
    assert not contains(program.body, While)


def test_a_line_of_a_library_is_blamed_on_the_users_call():
    program = decoded(".loc 2 70 1 // standard.py:70:1 @[ mine.py:8:4 @[ mine.py:3 ] ]\n")
    store = next(s for s in walk(program.body) if isinstance(s, ops.Store))
    assert program.sites[store.site] == Site("/kernels/mine.py", 8)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("suld.b.1d.b32.trap %r9, [%rd1, {%r1}];", "the instruction suld.b.1d.b32.trap at"),
        ("call.uni helper, ();", "the call of helper"),
        (
            "setp.lt.u32 %p1, %r1, 9; @%p1 bra B; A: add.s32 %r9, %r9, 1;"
            "B: add.s32 %r9, %r9, 2; setp.lt.s32 %p2, %r9, 9; @%p2 bra A;",
            "can be entered in its middle",
        ),
    ],
)
def test_what_cannot_be_read_is_refused_at_its_line(body, message):
    with pytest.raises(InputError, match=message) as refusal:
        decoded(f".loc 1 12 0\n{body}")
    assert "mine.py:12" in str(refusal.value)


BINARY = sorted({*INFIX, "min", "max", "div", "rem"})
triples = st.lists(st.integers(-70, 70), min_size=3, max_size=3).map(sorted)


@settings(max_examples=300)
@given(st.sampled_from(BINARY), triples, triples)
def test_a_result_lies_in_the_interval_that_folding_expects(op, a, b):
    bounds = intervals.RULES[op](intervals.between(a[0], a[2]), intervals.between(b[0], b[2]))
    if isinstance(value := apply(op, a[1], b[1]), int):
        assert bounds.low <= value <= bounds.high and not value & ~bounds.bits


def test_inline_asm_keeps_the_line_of_its_statement():
    asm = ".loc 1 12 0\nmov.u32 %r9, 0;\n.loc 1 13 0\nld.global.b32 %r9, [%rd1];"
    program = decoded(f".loc 1 12 0\n// begin inline asm\n{asm}\n// end inline asm\n.loc 1 20 0\n")
    accesses = operations(program.body, ops.Access)
    assert [program.sites[op.site].line for op in accesses] == [12, 20]
