"""`check`, run as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

# In the spellings of apache-tvm 0.26. One arrival is missing unless `arrivals` is 1.
EXERCISE = """\
from tvm.script import tirx as T
def build(arrivals):
    @T.prim_func
    def kernel(D: T.Buffer((32,), "float32")):
        T.device_entry()
        T.cta_id([1])
        thread = T.thread_id([32])
        pool = T.SMEMPool()
        ready = pool.alloc((1,), "uint64")
        pool.commit()
        if T.ptx.elect_sync():
            T.ptx.mbarrier.init(ready.ptr_to([0]), arrivals)
            T.ptx.mbarrier.arrive(ready.ptr_to([0]))
        T.ptx.mbarrier.try_wait(ready.ptr_to([0]), 0)
        D[thread] = T.float32(0)
    return kernel
"""


def warpsight(*args):
    command = [sys.executable, "-m", "warpsight", *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_readers_exercise_that_hangs(tmp_path):
    file = tmp_path / "exercise.py"
    file.write_text(EXERCISE)
    kernel = f"{file}:build", "arrivals=2"
    result = warpsight("check", *kernel, "--json")
    assert result.returncode == 1
    findings = json.loads(result.stdout)["findings"]
    both = {"severity": "error", "message": "", "file": str(file)}
    assert [{**finding, "message": ""} for finding in findings] == [
        {"kind": "barrier", "code": "arrival-count", "line": 13, **both},
        {"kind": "deadlock", "code": "hang", "line": 14, **both},
    ]
    for command in ("check", "simulate"):  # the Program now comes from the cache
        result = warpsight(command, *kernel)
        assert (result.returncode, result.stderr) == (1, "")
        assert "error: deadlock at exercise.py:14" in result.stdout
        assert result.stdout.count("apache-tvm 0.26") == 1
    assert file.read_text() == EXERCISE


def test_warnings_alone_exit_with_0():
    result = warpsight("check", "gemm")
    assert result.returncode == 0
    assert "Checked clusters 0, " in result.stdout
    assert result.stdout.splitlines()[-1].startswith("0 errors, ")


def test_strict_fails_on_warnings():
    assert warpsight("check", "gemm", "--strict").returncode == 1


def test_full_runs_every_cta():
    kernel = "simt-gemm-tiled", "M=64", "N=96", "K=64", "--json"
    some, every = (
        json.loads(warpsight("check", *kernel, *more).stdout) for more in ([], ["--full"])
    )
    assert some["coverage"]["checked"] < every["coverage"]["checked"] == 6


def test_bad_input_exits_with_2():
    result = warpsight("check", "bug-same-fase")
    assert (result.returncode, result.stdout) == (2, "")
    assert "bug-same-phase" in result.stderr


def test_a_hang_is_not_blamed_on_the_cta_that_queues_for_its_tmem():
    kernel = f"{Path(__file__).parents[2]}/examples/my_gemm.py:build"  # two of its CTAs share an SM
    checked, simulated = (
        json.loads(warpsight(command, kernel, "--json").stdout)["findings"][0]
        for command in ("check", "simulate")
    )
    assert simulated["line"] == checked["line"]
    assert "TMA (warp 4) waits for MMA" in simulated["message"]
