"""The probe pass, held against the simulation of the same kernel."""

import re

import pytest

from tests.kernels import user_kernels
from warpsight.kernels.hardware.compile import cuda_source, generate
from warpsight.kernels.hardware.recording import plan_recording
from warpsight.kernels.hardware.stamps import add_stamps
from warpsight.kernels.hopper.attention import attention
from warpsight.sim.frontends.tirx.lower import HOPPER, lower
from warpsight.sim.frontends.tirx.tracer import trace
from warpsight.sim.gpu import load_gpu
from warpsight.sim.simulation import simulate_program
from warpsight.sim.tables import Action

PROBED = {
    Action.MBARRIER_WAIT,
    Action.BARRIER_WAIT,
    Action.TMA_LOAD,
    Action.TMA_STORE,
    Action.STORE_WAIT,
    Action.MMA,
    Action.MMA_WAIT,
    Action.BRANCH_TAKEN,
    Action.BRANCH_SKIPPED,
}


def kernel_body(func):
    return cuda_source(generate(func, HOPPER)).rpartition("__global__")[2]


def instruments(func):
    return re.findall(r"\b(?:warpsight_(\w+)\(|(return);)", kernel_body(func))


@pytest.fixture(scope="module")
def launch():
    return attention(seq_len=512, heads=1)


@pytest.fixture(scope="module")
def plan(launch):
    return plan_recording(launch, HOPPER, [4, 1, 1], [1, 1, 1], 384)


@pytest.fixture(scope="module")
def names():
    """The probes' calls in a kernel with long loops, in order."""
    plan = plan_recording(attention(heads=1), HOPPER, [32, 1, 1], [1, 1, 1], 384)
    return [name for name, _ in instruments(plan.builds["probed"])]


def test_probes_and_simulation_agree_on_sites_actions_and_roles(launch, plan):
    def alternate(block, warp, site, occurrence):
        return occurrence % 2 == 0

    run = simulate_program(trace(launch, HOPPER), load_gpu("h100"), branches=alternate)
    simulated = {pair for pair in run.spans[["site", "action"]].tolist() if pair[1] in PROBED}
    assert {(event["site"], event["action"]) for event in plan.probes["events"]} == simulated
    roles = [plan.probes["run"]["roles"][role] for role in plan.probes["role_of_warp"][0]]
    assert roles == [run.roles[role] for role in run.warps["role"][:12]]


def test_the_main_loop_keeps_its_records_in_the_lanes_and_stores_the_rest_at_its_end(names):
    # Seven waits and runs of MMAs, and the branch: once in 32 iterations, and after the last.
    stores = ["reserve_lanes", *["put_lanes"] * 8]
    names = names[names.index("reserve_lanes") + 16 :]  # past the producer's four, twice
    full = names.index("reserve_lanes")
    assert names[full : full + 26] == [*stores, *["clear"] * 8, *stores]
    assert names.count("reserve_lanes") == 2
    loop = names[full - names[full::-1].index("clear") : full]
    # Eight readings, and one more in each of the two mbarrier waits if it has to wait.
    assert (loop.count("stamp"), loop.count("has_ended")) == (10, 2)


def test_a_producer_whose_elected_lane_loads_keeps_its_records_in_the_lanes_too(names):
    first = names.index("reserve_lanes")
    assert names[first : first + 6] == ["reserve_lanes", *["put_lanes"] * 4, "clear"]


def test_a_polling_loop_is_one_wait():
    probes = plan_recording(user_kernels.copy_by_map, HOPPER, [1, 1, 1], [1, 1, 1], 256).probes
    actions = [event["action"] for event in probes["events"]]
    assert actions == [Action.TMA_LOAD, Action.BARRIER_WAIT, Action.MBARRIER_WAIT]
    site = probes["run"]["sites"][probes["events"][-1]["site"]]
    assert "try_wait" in probes["run"]["sources"][site.file].splitlines()[site.line - 1]


def test_a_thread_that_returns_early_still_stamps_its_exit():
    found = instruments(add_stamps(lower(user_kernels.scale, HOPPER)))
    assert ["".join(groups) for groups in found] == ["enter", "leave", "return", "leave"]


def test_whole_clusters_are_recorded_in_rank_order():
    plan = plan_recording(user_kernels.copy_by_map, HOPPER, [4, 4, 1], [2, 2, 1], 256)
    assert plan.probes["recorded"] == [0, 1, 4, 5, 8, 9, 12, 13]
