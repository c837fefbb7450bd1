"""What a user is told who brings a language that Warpsight cannot take here."""

import subprocess
import sys
from pathlib import Path

import pytest

import warpsight
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.languages import wrong_triton
from warpsight.sim.frontends.tirx.failures import blaming_user


@pytest.mark.parametrize("words", [["run", "k.cu"], ["check", "k.cu:gemm"]])
def test_cuda_cpp_is_refused_with_what_is_taken(words, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void gemm() {}")
    command = [sys.executable, "-m", "warpsight", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "k.cu is CUDA C++" in done.stderr and "TIRx, Triton or Gluon" in done.stderr


def test_without_triton_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    advice = "pip install triton==3.7.1"
    with pytest.raises(InputError, match=advice):
        warpsight.simulate("triton-gemm")
    with pytest.raises(InputError, match=advice), blaming_user("Cannot import it", "mine.py"):
        __import__("triton")


def test_a_triton_of_another_version_is_named_with_the_command_that_mends_it():
    assert wrong_triton("3.6.0") is wrong_triton("3.7.1+git0") is wrong_triton("3.8.0") is None
    tested = (Path(__file__).parents[2] / "constraints.txt").read_text().split()
    pair = " ".join(pin for pin in tested if pin.startswith(("torch==", "triton==")))
    for version in ("3.2.0", "3.9.0"):
        refusal = str(wrong_triton(version))
        assert f"Python finds {version}" in refusal and f"`pip install {pair}`" in refusal
