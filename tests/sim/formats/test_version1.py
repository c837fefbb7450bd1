"""Files as the first release saved them. Never write them anew: every release must open them."""

import json
import tomllib
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest

import warpsight
from tests.pipelines import pipeline
from tests.views import use_every_view
from warpsight.sim import gpu
from warpsight.sim.gpu import Parameter, load_gpu
from warpsight.sim.simulation import simulate_program

KEPT = Path(__file__).parent / "version1"


def holds(new, old):
    """Whether `new` has all of `old`. A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["gemm.run", "deadlock.run", "measured.run"])
def test_a_run_file_opens_whole(name):
    run = warpsight.load(KEPT / name)
    header = json.loads(zipfile.Path(KEPT / name, "run.json").read_bytes())
    assert header.pop("format") == 1
    loaded = json.loads(msgspec.json.encode({key: getattr(run, key) for key in header}))
    assert [key for key in header if not holds(loaded[key], header[key])] == []
    with np.load(KEPT / name) as columns:
        for member in set(columns) - {"run.json"}:
            table, column = member.split("/")
            assert getattr(run, table)[column].tolist() == columns[member].tolist()
    use_every_view(run)


def test_its_codes_still_mean_what_they_did():
    gemm, stuck = (warpsight.load(KEPT / name).summary() for name in ("gemm.run", "deadlock.run"))
    assert ("MMA", "tma load", "tma2mma") in [
        (stall["role"], stall["cause"], stall["barrier"]) for stall in gemm["stalls"]
    ]
    assert gemm["breakdown"]["tensor core"] > 0
    assert "deadlock" in {stall["cause"] for stall in stuck["stalls"]}


@pytest.mark.parametrize("name", ["b200.toml", "h100.toml"])
def test_a_gpu_file_opens_whole(name):
    saved = tomllib.loads((KEPT / name).read_text())
    assert saved["format"] == 1
    assert holds(msgspec.to_builtins(load_gpu(KEPT / name)), saved)


def test_both_take_a_parameter_that_a_later_release_adds(monkeypatch):
    today = load_gpu("b200")
    added = {"added_later": Parameter(7, "cycles", "assumed", "a later release")}
    later = msgspec.structs.replace(today, parameters=today.parameters | added)
    monkeypatch.setattr(gpu, "_shipped", lambda name: later)
    for kept in (load_gpu(KEPT / "b200.toml"), warpsight.load(KEPT / "gemm.run").gpu):
        assert kept["added_later"] == 7
        assert simulate_program(pipeline(2, steps=2), kept).cycles > 0
