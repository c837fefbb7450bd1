"""Running a calibration, with stand-ins for the benchmarks."""

import json
import os
import time

import numpy as np
import pytest

from warpsight.kernels.calibration.runner.layout import MANIFEST
from warpsight.kernels.calibration.runner.main import calibrate
from warpsight.kernels.calibration.runner.worker import run_benchmarks
from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.sim.gpu import load_gpu


def illegal_access():
    raise RuntimeError("CUDA error: an illegal memory access")


def troubled(bundle, arch):
    return {
        "first": lambda: [{"cycles": np.int64(7)}],
        "raises": illegal_access,
        "dies": lambda: os._exit(9),
        "hangs": lambda: time.sleep(600),
    }


def small_card(bundle, arch):
    return {
        "device": lambda: [{"name": 'NVIDIA H100 "PCIe"', "sms": 114, "l2_bytes": 2**25}],
        "pipes": illegal_access,
        "loads": lambda: [
            {"source": "shared", "cycles": np.float64(23.2)},
            {"source": "l2", "cycles": 280},
        ],
    }


def wrong_card(bundle, arch):
    raise Unfit("Wrong GPU")


@pytest.fixture
def bundle(tmp_path):
    parameters = load_gpu("h100").parameters
    shipped = {name: {"value": p.value, "unit": p.unit} for name, p in parameters.items()}
    (tmp_path / MANIFEST).write_text(
        json.dumps({"format": 1, "arch": "sm_90a", "shipped": shipped})
    )
    return tmp_path


def test_a_benchmark_that_fails_stops_no_other(bundle):
    assert dict(run_benchmarks(bundle, "sm_90a", troubled, timeout=2)) == {
        "first": [{"cycles": 7}],
        "raises": "CUDA error: an illegal memory access",
        "dies": "The process that runs the benchmarks died.",
        "hangs": "No answer in 2 s.",
    }


def test_the_file_has_what_was_measured_and_takes_the_rest_from_the_shipped_one(bundle, capsys):
    assert calibrate(bundle, bundle / "mine.toml", True, small_card) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["failures"] == ["pipes: CUDA error: an illegal memory access"]
    assert set(report["parameters"]) == {"sm_count", "l2_size", "shared_latency", "tma_overhead"}

    gpu = load_gpu(bundle / "mine.toml")
    assert (gpu.name, gpu["sm_count"], gpu["shared_latency"]) == ('H100 "PCIe"', 114, 23)
    latency = gpu.parameters["shared_latency"]
    assert latency.status == "measured"
    assert latency.source.startswith(f'NVIDIA H100 "PCIe", {report["date"]}, benchmark loads')
    assert gpu.parameters["ex2_rate"] == load_gpu("h100").parameters["ex2_rate"]


def test_the_wrong_card_writes_nothing(bundle):
    with pytest.raises(Unfit, match="Wrong GPU"):
        calibrate(bundle, bundle / "mine.toml", False, wrong_card)
    assert not (bundle / "mine.toml").exists()


def test_a_bad_destination_is_refused_before_any_benchmark(bundle):
    with pytest.raises(Unfit, match="Cannot write"):
        calibrate(bundle, bundle / "absent" / "mine.toml", False, wrong_card)
