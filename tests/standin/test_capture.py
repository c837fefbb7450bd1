"""Code that launches kernels, as a KERNEL."""

import subprocess
import sys

import pytest

import warpsight
from tests.programs import ops
from tests.standin import kernels
from warpsight.sim.tables import Action

UNGUARDED = """
import torch, tvm
from tvm.script import tirx as T

def build(rows):
    @T.prim_func
    def clear(x: T.Buffer((rows, 32), "float32"), count: T.int32):
        T.device_entry()
        T.cta_id([1])
        lane = T.thread_id([32])
        for row in T.serial(count):
            x[row, lane] = T.float32(0)
    return clear

kernel = build(8)
x = torch.ones(8, 32, device="cuda")
tvm.compile(tvm.IRModule({"main": kernel}), target="cuda", tir_pipeline="tirx")(x, 5)
print(x.cpu())
raise AssertionError
"""


def stores(run):
    """In rows of 32 floats."""
    return sum(size for (size,) in ops(run, Action.GLOBAL_STORE, "bytes")) // 128


@pytest.mark.slow
def test_a_file_may_import_tvms_bench_before_torch(tmp_path):
    file = tmp_path / "timed.py"
    file.write_text(f"from tvm.tirx.bench import bench\n{UNGUARDED}")
    command = [sys.executable, "-m", "warpsight", "simulate", str(file)]
    assert subprocess.run(command, check=False).returncode == 0


def test_a_functions_launches_up_to_its_first_result_are_the_workload():
    run = warpsight.simulate(kernels.twice_then_reads, rows=4)
    assert run.grid == (4, 1, 1) and 1.5 < run.time_us / run.launch.time_us <= 2
    assert any("The code was stopped at kernels.py" in note for note in run.notes)


def test_launch_picks_one_of_a_functions_launches():
    second = warpsight.simulate(kernels.twice_then_reads, launch=1)
    assert second.params == {"launch": 1} and second.longest_launch is None
    for ask in (warpsight.check, warpsight.verify):
        for number, why in ((2, "from 0 to 1, not 2"), (-1, "a whole number from 0")):
            with pytest.raises(warpsight.InputError, match=why):
                ask(kernels.twice_then_reads, launch=number)


def test_the_integers_that_a_function_computes_steer_its_launch_even_on_a_virtual_gpu():
    with warpsight.virtual_gpu() as gpu:
        assert stores(warpsight.simulate(kernels.ragged, full=True)) == 3 + 6
    assert not gpu.runs


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("", {}, 5),
        pytest.param(":kernel", {}, 5, marks=pytest.mark.slow),
        pytest.param(":build", {"rows": 4, "count": 3}, 3, marks=pytest.mark.slow),
    ],
)
def test_a_file_may_have_unguarded_driver_code(tmp_path, name, params, expected):
    (file := tmp_path / "clear.py").write_text(UNGUARDED)
    assert stores(warpsight.simulate(f"{file}{name}", **params)) == expected
