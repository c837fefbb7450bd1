"""`warpsight calibrate`: its refusals, and what a bundle needs on the other machine."""

import subprocess
import sys

import pytest
import torch
from typer.testing import CliRunner

from warpsight.cli.commands import cli
from warpsight.kernels.calibration.bundle import write_runner
from warpsight.kernels.hardware.bundle import write_runner as write_measuring_runner
from warpsight.kernels.hardware.compile import find_nvcc
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import load_gpu

no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


def invoke(*arguments):
    return CliRunner().invoke(cli, ["calibrate", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "Name the file"),
        ("-o a.toml --gpu b200", "goes with --bundle"),
        ("-o a.toml --bundle new", "runs nothing"),
        ("-o absent/a.toml", "no folder"),
        ("--bundle new --gpu a100", "Unknown GPU"),
        ("--bundle .", "holds other files"),
        ("--bundle notes.txt", "Cannot write the bundle"),
        pytest.param("-o a.toml", "No GPU.*Use --bundle", marks=no_gpu),
    ],
)
def test_refusals(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match=words):
        invoke(*arguments.split())
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@no_gpu
def test_a_bundle_gets_as_far_as_the_card_without_tvm_or_msgspec(tmp_path):
    write_measuring_runner(tmp_path)
    write_runner(tmp_path, load_gpu("h100"), [])
    for absent in ("tvm", "msgspec"):
        (tmp_path / f"{absent}.py").write_text("raise ImportError(__name__)")
    command = [sys.executable, tmp_path, "-o", tmp_path / "mine.toml"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr[:13]) == (2, "error: No GPU")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no NVIDIA GPU")
@pytest.mark.skipif(not find_nvcc(), reason="nvcc is not installed")
def test_this_machines_gpu(tmp_path):
    assert invoke("-o", tmp_path / "mine.toml").exit_code == 0
    gpu = load_gpu(tmp_path / "mine.toml")
    assert gpu["sm_count"] == torch.cuda.get_device_properties(0).multi_processor_count
    assert gpu["shared_latency"] < gpu["l2_latency"] < gpu["hbm_latency"]
