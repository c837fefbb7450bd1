"""Files of format 1, as Warpsight has saved them. Never write one anew: every release must open it.

When Warpsight comes to save something new, add a file that holds it.
"""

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
from warpsight.scenes.script import shipped
from warpsight.sim import gpu
from warpsight.sim.formats.paths import without_folders
from warpsight.sim.gpu import Parameter, load_gpu
from warpsight.sim.simulation import simulate_program
from warpsight.sim.tables import Action
from warpsight.viz.player.run_page import run_page

KEPT = Path(__file__).parent / "version1"
RUNS = sorted(path.name for path in KEPT.glob("*.run"))


def holds(new, old):
    """Whether `new` has all of `old`. A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", RUNS)
def test_a_run_file_opens_whole(name):
    run = warpsight.load(KEPT / name)
    header = json.loads(zipfile.Path(KEPT / name, "run.json").read_bytes())
    assert header.pop("format") == 1
    saved = run if header.pop("shortened", None) is None else without_folders(run)
    loaded = json.loads(msgspec.json.encode({key: getattr(saved, key) for key in header}))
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


def test_findings_still_point_at_their_operations():
    race, stuck = (warpsight.load(KEPT / name) for name in ("race.run", "registers.run"))
    assert race.findings[0].code == "race" and race.coverage.checked == 1 and race.time_us
    accesses = race.spans["action"][list(race.findings[0].spans)]
    assert accesses.tolist() == [Action.MMA, Action.TMA_LOAD]
    assert stuck.spans["action"][stuck.findings[0].spans[0]] == Action.SETMAXNREG


def test_a_wrong_result_still_has_its_map():
    run = warpsight.load(KEPT / "verified.run")
    assert run.verification.status == "wrong"
    assert sum(map(sum, run.verification.maps[0].wrong)) == 32_125
    assert "The error of D" in run_page(run).body


def test_a_workload_still_has_its_totals_and_its_settings():
    run = warpsight.load(KEPT / "workload.run")
    assert run.time_us > 1.5 * run.launch.time_us
    assert "l2_warm=1" in str(run.origin) and "hbm_latency=700" in str(run.origin)


def test_a_gather_still_names_its_rows():
    ops = warpsight.load(KEPT / "gather.run").ops
    loads = ops[ops["action"] == Action.TMA_LOAD]
    assert loads[["c1", "c2", "c3", "c4"]].tolist() == [(5, 70, 9, 300)]


def keys_in(value, path=""):
    if isinstance(value, list):
        return {key for each in value for key in keys_in(each, path)}
    items = value.items() if isinstance(value, dict) else ()
    return {path}.union(*(keys_in(each, f"{path}/{key}") for key, each in items))


def test_the_report_of_a_launch_still_has_its_keys():
    (saved,) = json.loads((KEPT / "report.json").read_text())["launches"]
    today = warpsight.load(KEPT / "gluon.run").summary()
    assert keys_in(saved) <= keys_in(today) and today["time_us"] == saved["time_us"]


def test_a_videos_script_still_gives_its_words():
    file = KEPT / "gpu-script.toml"
    saved, script = tomllib.loads(file.read_text()), shipped("gpu", "ja").edited(file)
    assert holds(script.captions, saved["captions"]) and holds(script.labels, saved["labels"])


@pytest.mark.parametrize(
    "name", ["b200.toml", "h100.toml", "b200-refitted.toml", "h100-refitted.toml"]
)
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
