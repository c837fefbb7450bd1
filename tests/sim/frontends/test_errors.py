"""A kernel that cannot be built is refused with the reason, at the user's own line."""

import re
from pathlib import Path

import pytest

from tests.cli.test_simulate import assert_refused, warpsight
from warpsight import InputError
from warpsight.jobs import builder
from warpsight.jobs.lookup import look_up
from warpsight.sim.frontends.tirx.older_api import old_lines, porting_help
from warpsight.sim.frontends.tirx.tracer import decode
from warpsight.standin.capture import load_launch

ROOT = Path(__file__).parents[3]
BEFORE, AFTER = re.findall(r"```python\n(.*?)```", (ROOT / "docs/porting.md").read_text(), re.S)
KERNEL = """\
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TCol, TileLayout, TLane, tid_in_wg

@T.prim_func
def kernel(x: T.Buffer((128, 256), "float32")):
    T.device_entry()
    T.cta_id([1])
    T.warpgroup_id([1])
    t = T.thread_id([128])
    cells = TileLayout(S[(128, 256) : (1 @ TLane, 1 @ TCol)])
    tmem = T.decl_buffer((128, 256), "float32", scope="tmem", allocated_addr=0, layout=cells)
    row = T.alloc_local((256,), "float32")
    rows = row.view(128, 256, layout=TileLayout(S[(128, 256) : (1 @ tid_in_wg, 1)]))
    x[t, 0] = T.float32(0)
    {}
    x[t, 1] = T.float32(1)
"""


def refusal(folder, text, name="kernel"):
    (folder / "k.py").write_text(text)
    with pytest.raises(InputError) as caught:
        decode(load_launch(f"{folder}/k.py:{name}", {}), "sm_100a")
    return str(caught.value)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("Tx.wg.copy_async(rows[:], tmem[:, :])", r"k.py:16\. tmem<->local: .*\n.*ldgsts"),
        ("Tx.copy_async(x[0, :], row[:])", r"k.py:16: none of its ways.*\n  ldgsts: .*scopes"),
        ("Tx.copy(x[0, :], row[:], dispatch='best')", "k.py:16: no variant named 'best'"),
        ("row[0] = tmem[0, 1]", r"`row\[0\] = tmem\[0, 1\]` at k.py:16: Expected a single"),
        ("for i in T.vectorized(t): row[i] = 0.0", "k.py:16: Failed to vectorize loop[^{]*$"),
        ("T.cuda.warpgroup_sync()", r"\(line 16\): .*missing 1 required"),
        ("T.thread_id([100])", "not well formed. Inconsistent extents"),
    ],
)
def test_tvms_reason_is_kept(tmp_path, statement, words):
    assert re.search(words, refusal(tmp_path, KERNEL.format(statement)))


def test_a_missing_device_entry_is_named(tmp_path):
    text = KERNEL.format("").replace("    T.device_entry()\n", "")
    assert "Call T.device_entry()" in refusal(tmp_path, text)


def test_an_error_in_an_imported_module_has_that_modules_line(tmp_path):
    (tmp_path / "broken_sizes.py").write_text("\nROWS = 1 // 0")
    assert "(broken_sizes.py:2): ZeroDivisionError" in refusal(tmp_path, "import broken_sizes")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_file_that_is_not_utf8_is_told_so(tmp_path, encoding):
    (file := tmp_path / "k.py").write_text(f"{AFTER}# 10 µs", encoding)
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load_launch(f"{file}:move", {})


def test_a_file_that_python_cannot_import_by_its_name_is_told_so(tmp_path):
    (file := tmp_path / "k.ipynb").write_text("{}")
    with pytest.raises(InputError, match=r"a file that ends in \.py"):
        look_up(f"{file}:move", {})


def test_the_books_import_of_attention_leads_to_the_catalogue(tmp_path):
    assert "`fa4`" in refusal(tmp_path, "from tirx_kernels.attention import flash_attention4")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"from tvm.tirx.op_schedule.cuda import common\n{BEFORE}", "Line 1 .*mma_shared_layout"),
        (BEFORE, r"Line 5 .*Write @T.prim_func\. 8 more"),
        (BEFORE.replace("(tirx=True)", ""), r"Line 7 has `with Tx.kernel\(\)`. Call T.device_e"),
    ],
    ids=["import", "decorator", "scope"],
)
def test_a_file_for_the_courses_api_is_told_what_to_write(tmp_path, text, words):
    assert re.search(f"older TIRx API.*{words}.*docs/porting.md", refusal(tmp_path, text, "move"))


def test_the_older_api_is_not_blamed_for_another_fault(tmp_path):
    assert "NameError" in refusal(tmp_path, f"undefined\n{BEFORE}", "move")
    assert old_lines(AFTER) == old_lines((ROOT / "examples/my_gemm.py").read_text()) == []
    assert porting_help(str(tmp_path / "absent.py"), 1) is None


def test_another_tirx_kernels_stops_only_the_kernels_that_need_it(tmp_path, monkeypatch):
    (other := tmp_path / "checkout/tirx_kernels").mkdir(parents=True)
    (other / "__init__.py").write_text("raise ImportError('this needs another TVM')")
    (tmp_path / "k.py").write_text(AFTER)
    monkeypatch.setenv("PYTHONPATH", str(other.parent), prepend=":")
    assert warpsight("simulate", "k.py:move", cwd=tmp_path).returncode == 0
    for name in ("gemm", "rmsnorm"):
        assert_refused(warpsight("simulate", name), str(other), "pip install tirx-kernels==")


def test_another_tvm_is_named(tmp_path, monkeypatch):
    (tmp_path / "tvm").mkdir()
    (tmp_path / "tvm/__init__.py").write_text("__version__ = '0.26.0'")
    (tmp_path / "k.py").write_text(AFTER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.delenv(builder.SHARED)
    result = warpsight("simulate", "k.py:move", cwd=tmp_path)
    assert_refused(result, f"finds 0.26.0 in {tmp_path}")
