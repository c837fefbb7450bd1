"""The ways in which people really type a command, and the machines that they type it on."""

import os
import subprocess
import sys

import numpy as np
import pytest

from warpsight.cli.options import parse_params
from warpsight.jobs.lookup import look_up


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("M=4k", 4096),
        ("M=4K", 4096),
        ("M=1e3", 1000),
        ("M=1.5E3", 1500),
        ("M=1e-3", 0.001),
        ("M=1e30", 1e30),
        ("M=k", "k"),
    ],
)
def test_a_size_means_what_it_says(typed, meant):
    assert repr(parse_params([typed])["M"]) == repr(meant)


@pytest.mark.parametrize("kernel", ["gemm", "hopper-gemm"])
@pytest.mark.parametrize(
    ("typed", "meant"), [("FP16", "fp16"), ("float16", "fp16"), ("torch.bfloat16", "bf16")]
)
def test_a_type_has_several_names(kernel, typed, meant):
    assert look_up(kernel, {"dtype": typed}).params["dtype"] == meant


def test_a_reader_that_has_seen_enough_gets_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "warpsight", "list"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.stderr == b""


def test_an_array_needs_no_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # not even root can make a folder in it
    monkeypatch.setenv("WARPSIGHT_CACHE", str(tmp_path / "file/cache"))
    kept = look_up("mine:build", {"lengths": np.arange(3)}).params["lengths"]
    assert np.load(kept).tolist() == [0, 1, 2]
