"""The runner, from a bundle's manifests to its outcomes and run files, on a fake card."""

import re

import numpy as np
import pytest
import torch

from tests.kernels.fake_card import PROBES, SIZE, FakeCard, add_configuration
from warpsight.kernels.hardware.runner.batch import Options, run_bundle
from warpsight.kernels.hardware.runner.card import split_at_flushes
from warpsight.kernels.hardware.runner.checking import compare
from warpsight.kernels.hardware.runner.clocks import Clocks
from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.kernels.hardware.runner.layout import CONFIGURATIONS, STAMP
from warpsight.kernels.hardware.runner.trial import Trial, probe_cost
from warpsight.sim.formats.runfile import load


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, results):
    """One batch with every kind of end. It runs in the order of the names."""
    bundle = tmp_path_factory.mktemp("bundle")
    add_configuration(bundle, "a-right")
    add_configuration(bundle, "b-skips", "skips a row")
    add_configuration(bundle, "c-element", "one element")
    add_configuration(bundle, "d-race", "race")
    add_configuration(bundle, "e-blackwell", arch="sm_100a")
    add_configuration(bundle, "f-unchecked", reference=None)
    add_configuration(bundle, "g-hang", "hang")
    add_configuration(bundle, "h-illegal", "illegal access")
    add_configuration(bundle, "i-right", probes=PROBES)
    add_configuration(bundle, "j-abort", "abort")
    (results / "b-skips.run").write_text("from when it was right")
    return {o.name: o for o in run_bundle(bundle, Options(results, timeout=3, card=FakeCard))}


def test_a_right_kernel_gives_a_measured_run(outcomes):
    run = load(outcomes["a-right"].run_file)
    assert (run.origin.kind, run.origin.device) == ("measured", "Fake H100")
    assert (run.time_us, run.cycles, run.clock_mhz) == (10.0, 7500, 1500.0)
    assert run.blocks[["block", "sm", "start", "end"]].tolist() == [
        (0, 0, 0, 3000),
        (1, 4, 1500, 7500),
    ]
    assert (run.measurement.library, run.measurement.library_time_us) == ("cuBLAS", 8.0)
    assert 0 < run.measurement.error < 1e-3
    assert "0.800× the speed of cuBLAS" in outcomes["a-right"].message


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("b-skips", 1, "16 of 256 elements, of which 16 are NaN or were never written"),
        ("c-element", 1, "1 of 256 elements; the first is [3, 5]"),
        ("d-race", 1, "after repeated launches"),
        ("e-blackwell", 2, "Wrong GPU: this was compiled for sm_100a"),
        ("g-hang", 1, "hangs: a launch did not end within 3 s"),
        ("h-illegal", 1, "illegal memory access"),
        ("j-abort", 1, "died during a launch"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_time(outcomes, results, name, status, words):
    outcome = outcomes[name]
    assert outcome.status == status
    assert words in outcome.message
    assert "µs" not in outcome.message
    assert not (results / f"{name}.run").exists()


def test_a_kernel_with_no_reference_is_timed_and_said_to_be_unchecked(outcomes):
    run = load(outcomes["f-unchecked"].run_file)
    assert (run.time_us, run.measurement.error, run.measurement.library) == (10.0, None, None)
    assert "Not checked" in outcomes["f-unchecked"].message
    assert "no reference" in run.notes[0]


def test_the_timeline_comes_from_the_probed_build_and_the_headline_does_not(outcomes):
    run = load(outcomes["i-right"].run_file)
    assert (run.time_us, run.cycles) == (10.0, 7500)
    assert run.measurement.probe_cost == pytest.approx(0.02, abs=0.006)
    (wait,) = run.spans[run.spans["cause"] != 0]
    assert run.measurement.probe_floors == {wait["site"]: 30}
    assert wait["end"] - wait["start"] == 970
    assert run.where(wait["site"]) == "kernel.py:12"


def test_only_a_hang_or_a_crash_costs_a_new_process(outcomes):
    first, after_wrong_results, after_crash = (
        load(outcomes[name].run_file).origin.versions["process"]
        for name in ("a-right", "f-unchecked", "i-right")
    )
    assert first == after_wrong_results != after_crash


def test_check_only_times_nothing(tmp_path):
    add_configuration(tmp_path, "chosen")
    add_configuration(tmp_path, "other", "hang")
    options = Options(tmp_path / "out", check_only=True, only="ch*", card=FakeCard)
    (outcome,) = run_bundle(tmp_path, options)
    assert outcome.message.startswith("Right on normal random floats:")
    assert not any(options.out.iterdir())


def test_a_pattern_that_matches_nothing_is_refused(tmp_path):
    add_configuration(tmp_path, "gemm")
    with pytest.raises(Unfit, match="None of the 1 configurations"):
        next(run_bundle(tmp_path, Options(tmp_path, only="fa4*")))


def test_a_small_error_everywhere_is_wrong_too():
    expected = torch.randn(64, 64)
    assert compare(expected.half(), expected, 2e-3)[1] is None
    assert "relative error of 5.0e-03" in compare(expected * 1.005, expected, 2e-3)[1]


def test_integers_and_infinities_must_match_exactly():
    assert "[1], 7 for 8" in compare(torch.tensor([1, 7]), torch.tensor([1, 8]), 1.0)[1]
    masked = torch.tensor([1.0, -torch.inf])
    assert compare(masked, masked, 1e-3) == (0.0, None)
    assert compare(masked.abs(), masked, 1e-3)[1]


def test_a_call_is_all_its_kernels_and_not_the_flush():
    kernels = [("fill", 80.0), ("main", 5.0), ("fill", 81.0), ("memset", 1.0), ("gemm", 3.0)]
    assert split_at_flushes(kernels, 2) == [5.0, 4.0]
    with pytest.raises(Unfit, match="saw 0 of 2 launches"):
        split_at_flushes([], 2)


def test_a_reference_that_launches_nothing_has_no_time_and_the_kernel_does(tmp_path):
    kernels = [("fill", 80.0), ("fill", 81.0), ("main", 5.0)]
    assert split_at_flushes(kernels, 2) == [0.0, 5.0]
    add_configuration(tmp_path, "view")
    card = FakeCard(tmp_path)
    card.library_us = 0.0
    trial = Trial(tmp_path / CONFIGURATIONS / "view", card, lambda launching: None)
    trial.check()
    info, _ = trial.measure(events=8)
    assert (info["time_us"], info["measurement"]["library_time_us"]) == (10.0, None)
    assert "launches no kernel" in info["notes"][0]


def measured(bundle, **changes):
    add_configuration(bundle, "kernel", **changes)
    trial = Trial(bundle / CONFIGURATIONS / "kernel", FakeCard(bundle), lambda launching: None)
    trial.check()
    return trial.measure(events=8)[0]


@pytest.mark.parametrize(
    ("dtypes", "given", "words"),
    [
        (("float16", "float16"), "", "normal random floats (A, B)"),
        (("int8", "int8"), "", "random integers of 0 or 1 (A, B)"),
        (("float16", "uint8"), "", "normal random floats (A) and random integers of 0 or 1 (B)"),
        (("int32", "int32"), "A", "given arrays (A) and random integers of 0 or 1 (B)"),
        (("int32", "int32"), "AB", "given arrays (A, B)"),
    ],
)
def test_the_run_says_what_the_inputs_were(tmp_path, dtypes, given, words):
    arrays = {name: np.full((SIZE, SIZE), 3) for name in given}
    info = measured(tmp_path, dtypes=(*dtypes, "float16"), arrays=arrays)
    assert f" launches on {words}, L2" in info["origin"]["method"]
    assert info["measurement"]["checked_on"] == [re.sub(r" \(.*?\)", "", words)]


def test_every_launch_finds_the_given_arrays_even_if_the_kernel_changes_them(tmp_path):
    arrays = {"A": np.full((SIZE, SIZE), 3)}
    dtypes = "int16", "float16", "float16"
    info = measured(tmp_path, fault="counts in A", dtypes=dtypes, arrays=arrays, probes=PROBES)
    assert (info["time_us"], info["measurement"]["stamped_time_us"]) == (10.0, 10.5)


def test_an_output_with_a_given_array_starts_from_it(tmp_path):
    info = measured(tmp_path, fault="adds to D", arrays={"D": np.zeros((SIZE, SIZE))})
    assert "(A, B) and given arrays (D)" in info["origin"]["method"]


def test_the_cost_is_that_of_the_recorded_ctas_if_the_grid_hides_it():
    def launch(first_exit):
        return [Clocks(np.array([(0, 0, first_exit, 500, 0), (0, 0, 2000, 1000, 1)], STAMP))]

    assert probe_cost(launch(1100), launch(1000), recorded=[0]) == pytest.approx(0.1)
