"""A Run is read from the disk only if making it again would give the same."""

import dataclasses
from unittest import mock

import pytest
from msgspec.structs import replace

from warpsight.jobs import kept_runs, prepare
from warpsight.sim.formats import runfile


@pytest.fixture(scope="module")
def built():
    return kept_runs.prepare("gemm-step1", {})


@pytest.fixture
def job(built, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPSIGHT_CACHE", str(tmp_path))
    return built


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(prepare, "simulate_workload", mock.Mock(wraps=prepare.simulate_workload))
    return prepare.simulate_workload


def test_the_second_run_is_the_first_and_needs_no_model(job, model):
    for make in (job.simulate, job.check):
        made, read = make(), make()
        assert runfile.to_bytes(read, with_folders=True) == runfile.to_bytes(made, True)
        assert (read.summary(), repr(read)) == (made.summary(), repr(made))
    assert model.call_count == 1


def test_any_change_is_simulated_anew(job, model, monkeypatch):
    first = job.simulate()
    slower = dataclasses.replace(job, gpu=job.gpu.with_values({"hbm_latency": 5000}))
    assert slower.simulate().cycles > first.cycles
    edited = dataclasses.replace(job, program=replace(job.program, notes=["Edited."]))
    assert "Edited." in edited.simulate().notes
    job.simulate(full=True)
    job.simulate(branches=lambda *_: True)
    monkeypatch.setattr(kept_runs, "_CODE", "of another release")
    job.simulate()
    assert model.call_count == 6


def test_a_damaged_file_is_replaced_and_the_folder_stays_small(job, model, monkeypatch):
    cycles = job.simulate().cycles
    [file] = kept_runs.folder().iterdir()
    monkeypatch.setattr(kept_runs, "MAX_BYTES", file.stat().st_size * 1.5)
    file.write_bytes(file.read_bytes()[:-100])
    assert job.simulate().cycles == job.simulate().cycles == cycles
    assert model.call_count == 2
    job.simulate(full=True)
    assert len(list(kept_runs.folder().iterdir())) == 1
