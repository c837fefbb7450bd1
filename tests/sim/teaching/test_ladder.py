import pytest

import warpsight
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.teaching.ladder import Rung, removed, rung_of


def rung(fills_gpu, **cycles):
    total = sum(cycles.values())
    shares = {reason: cycles.get(reason.name.lower(), 0) / total for reason in Reason}
    return Rung(1.0, total, 1, fills_gpu, shares, "")


def test_taking_the_latency_away_is_seen_as_removing_it():
    slow = rung_of(warpsight.simulate("gemm-step7", settings={"hbm_latency": 5000}))
    usual = rung_of(warpsight.simulate("gemm-step7"))
    change = removed(slow, usual)
    assert change.loss == "load latency"
    assert change.before > change.after
    assert usual.fills_gpu
    assert removed(usual, usual) is None


def test_idle_sms_count_only_once_the_grid_fills_the_gpu():
    one_mma = rung(False, tensor_core=1, prologue=9, idle_sms=990)
    loop = rung(False, tensor_core=8, prologue=8, idle_sms=1584)
    grid = rung(True, tensor_core=8, prologue=8, idle_sms=4)
    assert removed(one_mma, loop) == ("fixed costs", pytest.approx(9), pytest.approx(1))
    assert removed(loop, grid) == ("idle SMs", pytest.approx(198), pytest.approx(0.5))
