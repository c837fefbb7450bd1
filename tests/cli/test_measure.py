"""`warpsight measure`: its grids, its refusals, and its report from a fake card."""

import json
import sys
from functools import partial

import pytest
import torch
from typer.testing import CliRunner

from tests.kernels.fake_card import FakeCard, add_configuration
from warpsight.cli import measure
from warpsight.cli.commands import cli
from warpsight.kernels.hardware.compile import find_nvcc
from warpsight.kernels.hardware.runner.batch import Options
from warpsight.kernels.hardware.runner.layout import CONFIGURATIONS, MANIFEST
from warpsight.sim.errors import InputError
from warpsight.sim.formats.runfile import load


def invoke(*arguments):
    return CliRunner().invoke(cli, ["measure", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.skipif(not find_nvcc(), reason="nvcc is not installed")
def test_a_grid_joins_what_the_bundle_already_holds(tmp_path):
    add_configuration(tmp_path, "earlier")
    (tmp_path / "__main__.py").touch()
    options = "--bundle", tmp_path, "--gpu", "b200", "--no-timeline", "--json"
    added = json.loads(invoke("simt-gemm-naive", "tile=8,16", *options).stdout)["added"]
    folders = tmp_path / CONFIGURATIONS
    assert {folder.name for folder in folders.iterdir()} == {"earlier", *added}
    manifests = [json.loads((folders / name / MANIFEST).read_bytes()) for name in added]
    assert [(m["arch"], m["run"]["threads"]) for m in manifests] == [
        ("sm_100a", 64),
        ("sm_100a", 256),
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["tile=16,17", "--bundle", "unused"], "tile must be one of"),
        (["--gpu", "h100"], "--gpu goes with --bundle"),
        (["--bundle", "unused", "-o", "x.run"], "--bundle runs nothing"),
        (["--check-only", "-o", "x.run"], "no run to save"),
        (["-o", "no/such/x.run"], "there is no folder"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_built(arguments, words):
    with pytest.raises(InputError, match=words):
        invoke("simt-gemm-naive", *arguments)


def test_with_no_gpu_it_points_to_bundles(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=r"No GPU.*--bundle DIR"):
        invoke("simt-gemm-naive")


@pytest.fixture
def fake_gpu(monkeypatch):
    """In place of the compiler and the card. The kernel is wrong if its tile is 8."""

    def build(bundle, requests, arch, timeline):
        names = {f"tile-{request.params['tile']}": request.name for request in requests}
        for name in names:
            add_configuration(bundle, name, "one element" if name == "tile-8" else None)
        return names

    monkeypatch.setattr(measure, "_build", build)
    monkeypatch.setattr(measure, "local_arch", lambda: FakeCard.arch)
    monkeypatch.setattr(measure, "Options", partial(Options, card=FakeCard))


def test_one_configuration_is_reported_and_saved(fake_gpu, tmp_path):
    result = invoke("simt-gemm-naive", "-o", tmp_path / "naive.run")
    assert result.exit_code == 0
    assert "measured · Fake H100" in result.stdout
    assert "0.800× the speed of cuBLAS" in result.stdout
    assert load(tmp_path / "naive.run").time_us == 10.0


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_measurement_that_cannot_be_saved_is_still_reported(fake_gpu):
    result = CliRunner().invoke(cli, ["measure", "simt-gemm-naive", "-o", "/dev/full"])
    assert "No space left" in str(result.exception)
    assert "measured · Fake H100" in result.stdout


def test_a_wrong_result_in_a_grid_exits_with_1_and_has_no_time(fake_gpu, tmp_path):
    result = invoke("simt-gemm-naive", "tile=16,8", "-o", tmp_path / "runs", "--json")
    assert result.exit_code == 1
    runs = json.loads(result.stdout)["runs"]
    assert [(run["status"], run["time_us"]) for run in runs] == [(0, 10.0), (1, None)]
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["tile-16.run"]
