"""The runs that come with Warpsight."""

from pathlib import PurePosixPath

import pytest

import warpsight
from warpsight.jobs.replay import replay
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.published import TIMES, published_runs
from warpsight.kernels.recordings import RECORDINGS
from warpsight.sim.analysis.compare.comparison import compare_runs, waiting_shares
from warpsight.sim.analysis.state.captions import captions
from warpsight.sim.analysis.state.sm import sm_state

NAMES = ["h100-attention", "h100-attention-causal", "h100-gemm-deep", "h100-gemm-starved"]


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_is_small_measured_and_holds_no_local_path(name):
    run = warpsight.load(name)
    assert RECORDINGS[name].stat().st_size < 300_000
    assert (run.origin.kind, "H100" in run.origin.device) == ("measured", True)
    files = {*run.sources, *(site.file for site in run.sites.values())} - {""}
    assert {PurePosixPath(file).parts[0] for file in files} == {"warpsight"}


@pytest.mark.parametrize("name", ["h100-attention-causal", "h100-gemm-deep"])
def test_every_recorded_operation_is_found_in_todays_kernel(name):
    """If this fails after a change to a kernel, record it again: see docs/comparing.md."""
    recording = warpsight.load(name)
    simulation = replay(recording)
    found = compare_runs(recording, simulation)
    assert not [note for note in found.notes if "match" in note]
    assert found.iteration_cycles.error is not None
    assert set(waiting_shares(recording, simulation)) == set(recording.roles) - {"idle"}


def test_each_published_row_is_a_run_of_a_catalogue_kernel():
    runs = published_runs()
    assert len(runs) == len(TIMES.read_text().splitlines()) - 1
    for run in runs.values():
        assert run.params.items() <= CATALOGUE[run.kernel].complete(run.params).items()
    run = warpsight.load("b200-fa4-1-1024-32-32-causal")
    assert (run.origin.kind, run.time_us, run.cycles) == ("published", 21.06, None)
    assert run.params["causal"] is True


def test_a_recording_shows_barriers_whose_waits_always_passed_and_owns_up_to_its_gaps():
    run = warpsight.load("h100-attention")
    state = sm_state(run, int(run.ctas["sm"][1]))
    assert sum(barrier.group == "kv_full" for barrier in state.barriers) == run.params["stages"]
    assert captions(run, state).at(0)[0].text == "No CTA that was recorded is running here."
