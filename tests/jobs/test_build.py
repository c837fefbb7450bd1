"""Building in a child process, and the cache."""

import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from warpsight import InputError
from warpsight.jobs import cache
from warpsight.jobs.build import build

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
    assert len(steps) == 3
    assert build(target, {}, "sm_100a", steps.append) == first
    assert len(steps) == 3
    assert capfd.readouterr().out == ""

    (entry,) = cache.directory().iterdir()
    whole = entry.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:-9], whole[:middle] + bytes(4) + whole[middle + 4 :]):
        entry.write_bytes(damaged)
        assert cache.read(target, {}, "sm_100a") is None
    assert build(target, {}, "sm_100a") == cache.read(target, {}, "sm_100a") == first

    source = (folder / "k.py").read_bytes()
    (folder / "k.py").write_bytes(source.replace(b"float32(0)", b"float32(1)"))
    assert cache.read(target, {}, "sm_100a") is None
    (folder / "k.py").write_bytes(source)
    assert cache.read(target, {}, "sm_100a") == first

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
    assert first == second == cache.read(target, {}, "sm_100a")
    assert len(list(cache.directory().iterdir())) == 1


def test_a_build_needs_no_disk_and_no_torch(target, tmp_path):
    (tmp_path / "sizes.py").write_text("import sys; BLOCKS = 2 + ('torch' in sys.modules)")
    code = f"import warpsight; print(warpsight.simulate({target!r}).grid)"
    result = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert result.stdout == "(2, 1, 1)\n", result.stderr
    assert list(cache.directory().iterdir()) == []


@pytest.mark.slow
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
