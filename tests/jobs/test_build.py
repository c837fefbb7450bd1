"""Building in a child process, and the cache."""

import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.test_interruptions import with_own_builder
from warpsight import InputError
from warpsight.jobs import cache
from warpsight.jobs.build import build, files_of

KERNEL = """
import sizes
from tvm.script import tirx as T

print("this must not reach standard output")

@T.prim_func
def kernel(x: T.Buffer((32,), "float32")):
    T.device_entry()
    T.cta_id([sizes.BLOCKS])
    lane = T.thread_id([32])
    x[lane] = T.float32(0)
"""


def test_a_program_is_cached_until_its_code_changes_or_its_entry_is_damaged(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("WARPSIGHT_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "mes noyaux é"
    folder.mkdir()
    (folder / "k.py").write_bytes(b"\xef\xbb\xbf" + KERNEL.replace("\n", "\r\n").encode())
    (folder / "sizes.py").write_text("BLOCKS = 2")
    target, steps = f"{folder}/k.py:kernel", []

    first = build(target, {}, "sm_100a", steps.append)
    assert first.grid == (2, 1, 1)
    assert steps[-1].startswith("Tracing")
    assert build(target, {}, "sm_100a", pytest.fail) == first
    assert capfd.readouterr().out == ""

    (entry,) = cache.directory().iterdir()
    whole = entry.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:-9], whole[:middle] + bytes(4) + whole[middle + 4 :]):
        entry.write_bytes(damaged)
        assert cache.read(target, {}, "sm_100a") is None
    assert build(target, {}, "sm_100a") == cache.read(target, {}, "sm_100a").program == first

    source = (folder / "k.py").read_bytes()
    (folder / "k.py").write_bytes(source.replace(b"float32(0)", b"float32(1)"))
    assert cache.read(target, {}, "sm_100a") is None
    (folder / "k.py").write_bytes(source)
    assert cache.read(target, {}, "sm_100a").program == first

    (folder / "sizes.py").write_text("BLOCKS = 3")
    assert build(target, {}, "sm_100a").grid == (3, 1, 1)


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPSIGHT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "k.py").write_text(KERNEL)
    (tmp_path / "sizes.py").write_text("BLOCKS = 2")
    return f"{tmp_path}/k.py:kernel"


def test_an_edit_during_the_build_is_not_taken_for_built(target, tmp_path):
    (tmp_path / "sizes.py").write_text("BLOCKS = 2; open(__file__, 'w').write('BLOCKS = 3')")
    assert [build(target, {}, "sm_100a").grid[0] for _ in range(2)] == [2, 3]


def test_two_builds_at_once_leave_one_whole_entry(target):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: build(target, {}, "sm_100a"), range(2))
    assert first == second == cache.read(target, {}, "sm_100a").program
    assert len(list(cache.directory().iterdir())) == 1


def test_a_build_needs_no_disk_and_no_torch(target, tmp_path):
    (tmp_path / "sizes.py").write_text("import sys; BLOCKS = 2 + ('torch' in sys.modules)")
    code = f"import warpsight; print(warpsight.simulate({target!r}).grid)"
    result = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        env=with_own_builder(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert result.stdout == "(2, 1, 1)\n", result.stderr
    assert list(cache.directory().iterdir()) == []


def test_a_build_finds_nothing_that_an_earlier_one_has_changed(target, tmp_path):
    (tmp_path / "sizes.py").write_text(
        "import os, tvm\n"
        "BLOCKS = 1 + hasattr(tvm, 'touched') + ('TOUCHED' in os.environ)\n"
        "tvm.touched = os.environ['TOUCHED'] = 'yes'\n"
    )
    assert [build(target, {}, arch).grid[0] for arch in ("sm_90a", "sm_100a")] == [1, 1]


def test_a_build_has_the_folder_and_the_environment_of_its_own_moment(
    target, tmp_path, monkeypatch
):
    build(target, {}, "sm_100a")
    (tmp_path / "sizes.py").write_text("import os; BLOCKS = int(open(os.environ['NAME']).read())")
    (tmp_path / "count").write_text("7")
    monkeypatch.setenv("NAME", "count")
    monkeypatch.chdir(tmp_path)
    assert build(target, {}, "sm_100a").grid[0] == 7


def test_the_files_of_a_failed_build_include_the_broken_one(target, tmp_path):
    (tmp_path / "sizes.py").write_text("BLOCKS = (")
    with pytest.raises(InputError, match="SyntaxError"):
        build(target, {}, "sm_100a")
    assert files_of(target) == {str(tmp_path / "k.py"), str(tmp_path / "sizes.py")}


def test_a_builder_that_was_killed_is_replaced():
    code = """
from warpsight.jobs import builder
start, servers = builder._start, []
builder._start = lambda requests: servers.append(start(requests)) or servers[-1]
builder.call(bool, "Asking")
servers[0].kill()
servers[0].wait()
print(builder.call(bool, "Asking"), len(servers))
"""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=with_own_builder()
    )
    assert result.stdout == "True 2\n", result.stderr


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import os; os.abort()", r"crashed \(Aborted\)"),
        ("import ctypes; ctypes.string_at(0)", r"crashed \(Segmentation fault\)"),
        ("import os; os.write(2, b'no luck'); os._exit(3)", "crashed with status 3. no luck"),
        ("input()", "line 1.*EOFError"),
    ],
)
def test_a_crash_in_the_child_is_a_message_and_is_not_cached(target, tmp_path, code, words):
    (tmp_path / "k.py").write_text(code)
    with pytest.raises(InputError, match=words):
        build(target, {}, "sm_100a")
    assert not cache.directory().exists()


def test_a_system_without_fork_is_told_where_to_run(tmp_path, monkeypatch):
    (file := tmp_path / "never_built.py").write_text(KERNEL)
    monkeypatch.delattr("os.fork")
    with pytest.raises(InputError, match="Run it under WSL"):
        build(f"{file}:kernel", {}, "sm_100a")
