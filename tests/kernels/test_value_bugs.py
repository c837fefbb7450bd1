"""The gallery's wrong results: `verify` finds each, and its message leads to the line at fault."""

import pytest

import warpsight
from tests.agreement import assert_views_agree
from warpsight.kernels.bugs import BUGS

VALUE_BUGS = {bug.fault: bug for bug in BUGS.values() if bug.kind in ("value", "memory")}
ONE_FOR_EACH_KERNEL = {bug.kernel: bug for bug in VALUE_BUGS.values()}
# The code on the finding's line, and what its message must say.
EXPECTED = {
    "accumulate-always": ("accum=adds", "nothing has written it", "first MMA must overwrite"),
    "accumulate-never": ("accum=adds", "32 of the 160 columns of K, and not the first", "must add"),
    "k-offset": ("b_step, full", "A[0:128, 64:128] is multiplied with B[0:128, 0:64]", "B's load"),
    "swapped-tiles": ("store_tile(D, top, left", "That sum is D[128:256, 0:128]", "are swapped"),
    "pair-same-rows": ("B, b_top", "columns 64-127", "Both CTAs of the pair load rows 0:64 of B"),
    "tmem-columns": ("read_accumulator(", "That sum is D[0:128, 0:128]", "TMEM columns 0-127"),
    "swizzle": ("b_operand[:, :]", "with the 128-byte swizzle", "reads it with the 64-byte"),
    "row-stride": ("b_rows, n", "rows of B 256 bytes apart, and they are 320 bytes apart"),
    "k-remainder": ("in range(k_steps)", "128 of the 160 columns of K", "64 columns do not divide"),
    "no-causal-mask": ("T.exp(score", "indices 0-30 of axis 1", "the mask is missing"),
}


@pytest.mark.parametrize("fault", VALUE_BUGS)
def test_the_finding_leads_to_the_line_at_fault(fault):
    bug, (code, *phrases) = VALUE_BUGS[fault], EXPECTED[fault]
    run = warpsight.verify(bug.name)
    assert run.verification.status == "wrong"
    *by_check, finding = run.findings
    assert [found.code for found in by_check] == [bug.code] * (not bug.changes_only_values)
    assert (finding.kind, finding.severity) == ("value", "error")
    assert bug.file.samefile(finding.file)
    assert finding.line in bug.lines
    assert code in bug.file.read_text().splitlines()[finding.line - 1]
    for phrase in [*phrases, *(f"{bug.file.name}:{line}" for line in bug.lines)]:
        assert phrase in finding.message
    assert_views_agree(run)


@pytest.mark.parametrize("bug", ONE_FOR_EACH_KERNEL.values(), ids=ONE_FOR_EACH_KERNEL)
def test_a_fixed_kernel_is_right(bug):
    run = warpsight.verify(bug.name, fixed=True)
    assert run.verification.status == "right"
    assert run.findings == []
