"""`measure` on a real card."""

import numpy as np
import pytest
import torch

from tests.kernels import user_kernels
from warpsight.kernels.hardware.bundle import add_to_bundle
from warpsight.kernels.hardware.compile import find_nvcc
from warpsight.kernels.hardware.runner.batch import Options, run_bundle
from warpsight.kernels.hardware.runner.card import local_arch
from warpsight.kernels.simt import naive, tiled
from warpsight.sim.formats.runfile import load
from warpsight.sim.launch import Launch
from warpsight.sim.tables import Action

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no NVIDIA GPU"),
    pytest.mark.skipif(not find_nvcc(), reason="nvcc is not installed"),
]


def measure(folder, launch, **options):
    add_to_bundle(folder / "bundle", launch, "kernel", {}, local_arch())
    (outcome,) = run_bundle(folder / "bundle", Options(folder / "out", **options))
    return outcome


@pytest.mark.parametrize("tile", [8, 16, 32])
def test_the_naive_gemm_is_right(tmp_path, tile):
    assert load(measure(tmp_path, naive.gemm(96, 160, 37, tile)).run_file).measurement.error < 1e-5


@pytest.mark.parametrize("tile", [8, 16, 32])
def test_the_tiled_gemm_is_right_and_each_barrier_is_recorded(tmp_path, tile):
    run = load(measure(tmp_path, tiled.gemm(96, 160, 64, tile, True)).run_file)
    assert run.measurement.error < 1e-5
    barriers = run.spans[run.spans["action"] == Action.BARRIER_WAIT]
    assert set(np.bincount(barriers["warp"])) == {2 * 64 // tile}


def test_a_full_probe_buffer_is_reported(tmp_path):
    run = load(measure(tmp_path, tiled.gemm(96, 160, 64, 8, True), events=7).run_file)
    assert any("was full after 7 events" in note for note in run.notes)
    barriers = run.spans[run.spans["action"] == Action.BARRIER_WAIT]
    assert set(np.bincount(barriers["warp"])) == {6}  # and the warp's entry


@pytest.mark.parametrize("launch", [user_kernels.copy_by_map, user_kernels.copy_from_an_offset])
def test_a_tensor_map_is_passed(tmp_path, launch):
    assert load(measure(tmp_path, launch).run_file).measurement.error == 0


def test_given_arrays_are_restored_before_each_launch(tmp_path):
    run = load(measure(tmp_path, user_kernels.counting).run_file)
    assert "integers of 0 or 1 (step) and given arrays (counters)" in run.origin.method


def test_a_wrong_result_gives_no_run(tmp_path):
    outcome = measure(tmp_path, user_kernels.doubled(factor=3.0))
    assert (outcome.status, outcome.run_file) == (1, None)
    assert "Wrong result" in outcome.message


def test_a_launch_that_does_not_end_is_stopped(tmp_path):
    assert "hangs" in measure(tmp_path, Launch(user_kernels.sleeper), timeout=2).message
