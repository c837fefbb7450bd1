"""Ctrl-C, a kill and a full disk: no traceback, no process left over, and no file harmed."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.cli.test_simulate import warpsight
from warpsight.jobs import builder

COMMAND = [sys.executable, "-m", "warpsight"]
PATIENCE = 120  # seconds
# A build that says when it has begun, and never ends.
ENDLESS = """\
import pathlib, time
def build(n=1):
    pathlib.Path(f"began-{n}").touch()
    time.sleep(3600)
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def with_own_builder():
    """The environment of a user's command, which does not share the tests' builder."""
    return {name: value for name, value in os.environ.items() if name != builder.SHARED}


def processes_of(session):
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):  # it has ended meanwhile
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.pid)
    return found


@contextmanager
def started(command, folder):
    """In a session of its own, as in a terminal. It must leave no process and no temporary file."""
    (scratch := folder / "tmp").mkdir()
    with subprocess.Popen(
        command,
        cwd=folder,
        env=with_own_builder() | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `make &` ignores it
    ) as process:
        try:
            yield process
            wait_for(lambda: not processes_of(process.pid))
            assert [*scratch.iterdir(), *folder.glob("*.part")] == []
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def press_ctrl_c(process):
    """The exit status, and what was printed beside the lines of progress."""
    os.killpg(process.pid, signal.SIGINT)
    lines = process.communicate(timeout=PATIENCE)[0].splitlines()
    said = [line for line in lines if not re.fullmatch(r"|.*…|Simulating: \d+ of \d+", line)]
    return process.returncode, said


@pytest.mark.parametrize("arguments", ["simulate k.py:build", "sweep k.py:build n=1,2"])
def test_ctrl_c_during_a_build(tmp_path, arguments):
    (tmp_path / "k.py").write_text(ENDLESS)
    with started([*COMMAND, *arguments.split()], tmp_path) as process:
        wait_for((tmp_path / "began-1").exists)
        assert press_ctrl_c(process) == (130, [])


def test_a_sweep_whose_build_is_killed_says_so(tmp_path):
    (tmp_path / "k.py").write_text("import os; os.kill(os.getpid(), 9)")
    result = warpsight("sweep", "k.py:build", "n=1,2", cwd=tmp_path)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "lack of memory" in result.stderr


def test_a_build_ends_with_a_command_that_is_killed(tmp_path):
    (tmp_path / "k.py").write_text(ENDLESS)
    with started([*COMMAND, "simulate", "k.py:build"], tmp_path) as process:
        wait_for((tmp_path / "began-1").exists)
        assert len(processes_of(process.pid)) == 4  # with a server, a supervisor and a worker
        process.kill()


def test_ctrl_c_during_a_simulation(tmp_path):
    unkept = "--set=l2_latency=123"  # no other test finishes this run, so the cache lacks it
    with started(
        [*COMMAND, "simulate", "gemm", "--full", unkept, "-o", "a.run"], tmp_path
    ) as process:
        assert "Simulating every SM…\n" in process.stdout
        assert press_ctrl_c(process) == (130, [])
    assert not (tmp_path / "a.run").exists()


# Each presses Ctrl-C at one moment, which a key would only hit by chance.
IN_GENERATED_CODE = """
def hook(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        exec("signal.raise_signal(signal.SIGINT)")
sys.addaudithook(hook)
"""
IN_AN_EXIT_HANDLER = "atexit.register(signal.raise_signal, signal.SIGINT)"
AS_MODULES_ARE_UNLOADED = """
class Last:
    def __del__(self, press=signal.raise_signal, ctrl_c=signal.SIGINT):
        press(ctrl_c)
sys.last = Last()
"""


@pytest.mark.parametrize(
    ("moment", "status"),
    [(IN_GENERATED_CODE, 130), (IN_AN_EXIT_HANDLER, 0), (AS_MODULES_ARE_UNLOADED, 0)],
    ids=["generated code", "exit handler", "unloading"],
)
def test_ctrl_c_where_python_would_act_on_it_by_itself(tmp_path, moment, status):
    script = f"import atexit, signal, sys\n{moment}\nimport warpsight.__main__"
    (tmp_path / "pressing.py").write_text(script)
    with started([sys.executable, "-m", "pressing", "--version"], tmp_path) as process:
        said = process.communicate(timeout=PATIENCE)[0].splitlines()
    assert process.returncode == status
    assert [line for line in said if not line.startswith("warpsight ")] == []


@pytest.mark.parametrize(
    ("event", "subject", "stop"),
    [
        ("import", "numpy", "SIGINT"),
        ("os.rename", ".part", "SIGINT"),
        ("os.rename", ".part", "SIGTERM"),
    ],
)
def test_a_signal_while_it_loads_or_saves(tmp_path, event, subject, stop):
    script = f"""
import signal, sys
def hook(event, arguments):
    if event == {event!r} and str(arguments[0]).endswith({subject!r}):
        signal.raise_signal(signal.{stop})
sys.addaudithook(hook)
import warpsight.__main__
"""
    (old := tmp_path / "a.pftrace").write_text("earlier")
    arguments = "show", "b200-gemm-4096-4096-4096-fp16", "--perfetto", old
    with started([sys.executable, "-c", script, *arguments], tmp_path) as process:
        assert "Traceback" not in process.communicate()[0]
    assert (process.returncode, old.read_text()) == (128 + signal.Signals[stop], "earlier")


@pytest.mark.parametrize(
    "arguments",
    ["simulate gemm-step1 -o", "simulate gemm-step1 --perfetto", "sweep gemm-step1 --csv"],
)
def test_a_full_disk_keeps_the_old_file_and_the_report(tmp_path, arguments):
    (old := tmp_path / "old").write_text("earlier")
    result = subprocess.run(
        [*COMMAND, *arguments.split(), old, "--json"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)),
    )
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1] == f"error: Cannot write {old}: File too large."
    assert json.loads(result.stdout)["kernel"] == "gemm-step1"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_behind_standard_output_is_one_line():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*COMMAND, "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "error: No space left on device.\n")


def test_a_pipe_can_stand_for_a_file():
    result = warpsight("sweep", "gemm-step1", "--csv", "/dev/stdout")
    assert result.returncode == 0
    assert "time_us,cycles," in result.stdout
