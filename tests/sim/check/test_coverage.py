"""Which CTAs are checked, what the verdict admits, and warnings that a comment silences."""

import pytest

from tests.findings import GPU, SYNC, arrive, check, found, wait
from tests.programs import BLOCK, always_sampling, init, on_warp, one_lane, op, program, when
from warpsight.sim.analysis.reports.findings import findings_text
from warpsight.sim.check import check_program, coverage
from warpsight.sim.ir.expr import DATA
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import NanoSleep
from warpsight.sim.ir.program import For, If
from warpsight.sim.simulation import simulate_program

SET_UP = on_warp(0, init(0, 1)), SYNC
ODD_ONE = apply("eq", BLOCK, 700)
SIGNAL, WAIT = on_warp(0, one_lane(arrive(0))), on_warp(1, wait(0, 0, line=3))
HANGS = {
    "a branch": (when(apply("ne", BLOCK, 700), SIGNAL), WAIT),
    "an empty tile": (For(0, 0, 0, apply("sub", 1, ODD_ONE), 1, (SIGNAL,)), WAIT),
    "a barrier's address": (on_warp(0, one_lane(arrive(apply("mul", ODD_ONE, 8)))), WAIT),
}


def verdict(run):
    return " ".join(findings_text(run).split())


@pytest.mark.parametrize("body", HANGS.values(), ids=HANGS)
def test_a_hang_in_one_cta_of_many_is_found_and_gets_no_time(body):
    hanging = program(*SET_UP, *body, ctas=1024, warps=2)
    assert check_program(hanging, GPU).failed
    with always_sampling():
        run = simulate_program(hanging, GPU)
    assert run.failed
    assert run.time_us is None


def test_ctas_that_take_one_path_are_checked_once_unless_all_are_asked_for():
    body = *SET_UP, SIGNAL, WAIT
    some, every = (check(*body, ctas=300, warps=2, full=full).coverage for full in (False, True))
    assert (some.checked, some.gaps) == (2, [])
    assert (every.checked, every.gaps) == (300, [])


def test_the_verdict_admits_the_paths_that_there_was_no_time_for(monkeypatch):
    monkeypatch.setattr(coverage, "BATCH_SPANS", 100)
    run = check(For(0, 0, 0, BLOCK, 1, (SYNC,)), ctas=100)
    assert "CTAs that take other paths (use --full)" in verdict(run)


def test_the_verdict_admits_a_branch_on_data_that_was_not_taken():
    run = check(If(7, DATA, (SYNC, op(NanoSleep, 1))))
    assert "if data makes the condition at scenario.py:7 true" in verdict(run)


def commented(comment, *body):
    return check(*body, warps=2, sources={"scenario.py": f"first()  {comment}"})


TWO_INITS = init(0, 1), SYNC, SIGNAL


def test_a_comment_silences_one_kind_of_warning_on_its_line_and_is_counted():
    assert found(*TWO_INITS, warps=2) == [("warning", "barrier-init", 1)]
    run = commented("# warpsight: ignore[race, barrier-init]", *TWO_INITS)
    assert run.findings == []
    assert "Comments silence 1 more warning" in verdict(run)
    assert commented("# warpsight: ignore[init-fence]", *TWO_INITS).findings


def test_a_comment_cannot_silence_an_error():
    assert commented("# warpsight: ignore[barrier-init]", SIGNAL).failed


def test_a_misspelt_code_is_pointed_out():
    run = commented("# warpsight: ignore[barier-init]", *TWO_INITS)
    assert "names 'barier-init', which is no finding's code" in verdict(run)
