"""`warpsight run` and `%load_ext warpsight`, each in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import warpsight

# In the spelling of TVM 0.26.
KERNEL = """
import sys, torch, tvm
from tvm.script import tirx as T

def ones(races=False):
    @T.prim_func
    def fill(x: T.Buffer((64,), "float32")):
        T.device_entry()
        T.cta_id([1])
        thread = T.thread_id([64])
        staged = T.alloc_buffer((64,), "float32", scope="shared")
        staged[thread] = T.float32(1)
        T.ptx.fence.proxy_async("shared::cta")
        if not races:
            T.cuda.cta_sync()
        x[thread] = staged[63 - thread]
    x = torch.empty(64, device="cuda")
    tvm.compile(fill, target="cuda", tir_pipeline="tirx")(x)
    return x
"""


def run(folder, driver, *words, file="script.py"):
    (folder / file).write_text(KERNEL + driver)
    command = [sys.executable, "-m", "warpsight", "run", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_script_gets_its_arguments_and_its_launches_are_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a run file keeps no absolute path
    driver = "ones(), print(__name__, sys.argv[1:], ones().sum().item())"
    options = "--gpu", "h100", "-o", "runs", "--report", "all.json"
    done = run(tmp_path, driver, *options, "script.py", "-o", "x")
    assert (done.returncode, done.stdout) == (0, "__main__ ['-o', 'x'] 64.0\n"), done.stderr
    assert "Timers read simulated time" in done.stderr
    assert "0. fill x[64]: 2 launches" in done.stderr and "[simulated · H100" in done.stderr
    saved = warpsight.load(tmp_path / "runs/0-fill.run")
    assert json.loads((tmp_path / "all.json").read_text()) == {
        "launches": [json.loads(json.dumps(saved.summary()))]
    }
    assert list(saved.sources.values()) == [KERNEL + driver]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "options", "status", "said"),
    [
        ("ones(races=True)", (), 1, "error: race at script.py"),
        ("ones(); sys.exit(7)", (), 7, "1 distinct launch"),
        ("torch.testing.assert_close(ones(), 2 * ones())", (), 1, "are not close"),
        ("torch.testing.assert_close(ones(), 2 * ones())", ["--no-values"], 0, "are skipped"),
        ("T.ptx.cvt(1.0)", (), 2, "cannot be translated"),
    ],
)
def test_the_exit_status(tmp_path, driver, options, status, said):
    done = run(tmp_path, driver, *options, "script.py")
    assert done.returncode == status and said in done.stderr, done.stderr
    assert "standin/" not in done.stderr


@pytest.mark.slow
def test_a_failed_launchs_findings_are_printed_once_whether_or_not_it_is_caught(tmp_path):
    driver = """
from tests.standin.kernels import compiled, doubling, hangs
try:
    compiled(hangs)(torch.ones(32, device="cuda"))
except RuntimeError:
    pass
compiled(doubling(shift=1))(*torch.ones(2, 2, 32, device="cuda"))
"""
    root = f"sys.path.append({str(Path(__file__).parents[2])!r})"
    done = run(tmp_path, root + driver, "script.py")
    assert done.returncode == 1 and done.stderr.endswith("It failed with the error above.\n")
    assert [done.stderr.count(f"error: {kind} at") for kind in ("deadlock", "bounds")] == [1, 1]


def test_pytest_runs_a_users_gpu_tests(tmp_path):
    tests = """
def test_right(): assert ones().sum() == 64
def test_wrong(): assert ones().sum() == 65
"""
    done = run(tmp_path, tests, "-m", "pytest", "-q", file="test_gpu.py")
    assert done.returncode == 1 and "1 failed, 1 passed" in done.stdout, done.stdout
    assert "2 launches" in done.stderr


def test_a_missing_script_is_a_wrong_call(tmp_path):
    done = run(tmp_path, "", "nowhere.py")
    assert (done.returncode, done.stderr) == (2, "error: No such file: nowhere.py.\n")


@pytest.mark.slow
def test_a_notebook_has_the_gpu_until_the_extension_is_unloaded(tmp_path):
    pytest.importorskip("IPython")
    cells = ["%load_ext warpsight", KERNEL, "x = ones()"]
    cells += ["print(x.sum().item(), len(warpsight_gpu.runs), x.is_cuda)"]
    cells += ["%unload_ext warpsight", "print(x.is_cuda)"]
    code = f"""
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(ipython_dir={str(tmp_path)!r})
for cell in {cells!r}:
    shell.run_cell(cell, store_history=True).raise_error()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "64.0 1 True\nFalse\n" and "0. fill x[64]" in done.stderr, done.stderr
