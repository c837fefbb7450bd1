"""`list`, `simulate` and `show`, run as a user runs them."""

import json
import subprocess
import sys
from importlib.metadata import version

import pytest


def warpsight(*args, cwd=None, python=()):
    command = [sys.executable, *python, "-m", "warpsight", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def assert_refused(result, *words):
    message = [line for line in result.stderr.splitlines() if not line.endswith("…")]
    assert (result.returncode, result.stdout) == (2, "")
    assert len(message) == 1, result.stderr
    assert all(word in message[0] for word in words), result.stderr


def test_the_version_is_the_installed_one():
    assert warpsight("--version").stdout == f"warpsight {version('warpsight')}\n"


def test_list_gives_parameters_and_defaults():
    assert "M=4096 N=4096 K=4096 dtype=fp16 stages=auto" in warpsight("list").stdout
    kernels = {k["name"]: k for k in json.loads(warpsight("list", "--json").stdout)["kernels"]}
    assert list(kernels["fa4"]["params"]) == [
        *("batch", "seq_len", "heads", "kv_heads", "causal", "kv_stages")
    ]


def test_the_report_fits_a_screen_and_says_where_it_comes_from():
    report = warpsight("simulate", "fa4").stdout
    lines = report.splitlines()
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 100
    for words in ("simulated", "µs", "cycles", "TFLOP/s", "softmax", "flash_attention4.py:"):
        assert words in report
    assert "Representative SMs" in report


def test_a_page_is_saved_and_says_what_was_set(tmp_path):
    run, page, again = (tmp_path / name for name in ("a.run", "a.html", "again.html"))
    arguments = "simulate", "gemm", "--set", "l2_latency=100"
    report = warpsight(*arguments, "-o", run, "--html", page).stdout
    shown = warpsight("show", run, "--html", again).stdout
    for text in (report, shown, page.read_text()):
        assert "simulated · B200 with l2_latency=100" in " ".join(text.split())
    assert page.read_bytes() == again.read_bytes()
    assert_refused(warpsight(*arguments, "-o", page), f"--html {page}")
    assert page.read_bytes() == again.read_bytes()


def test_a_saved_run_shows_the_same_without_tvm(tmp_path):
    run, trace = tmp_path / "a gemm.run", tmp_path / "gemm.pftrace"
    simulated = warpsight("simulate", "gemm", "--json", "-o", run, "--perfetto", trace)
    summary = json.loads(simulated.stdout)
    assert summary["flops"] == 2 * 4096**3
    assert 0 < summary["tensor_utilization"] < 1
    assert summary["cycles"] / summary["clock_mhz"] < summary["time_us"]
    assert summary["findings"] == []
    assert isinstance(summary["bottleneck"], str)
    assert {"role", "cause", "cycles", "file", "line"} <= set(summary["stalls"][0])
    assert trace.stat().st_size > 0

    shown = warpsight("show", run, "--json", python=["-X", "importtime"])
    assert json.loads(shown.stdout) == summary
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"tvm", "torch", "streamlit"}

    run.write_bytes(run.read_bytes()[:-500])
    assert_refused(warpsight("show", run), "a gemm.run", "damaged")


def test_set_changes_the_gpu():
    def cycles(*settings):
        return json.loads(warpsight("simulate", "gemm", "--json", *settings).stdout)["cycles"]

    assert cycles("--set", "tensor_rate=4096") > 1.8 * cycles()


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("gem", ["'gem'", "'gemm'"]),
        ("gemm m=512", ["'m'", "'M'"]),
        ("gemm M", ["name=value"]),
        ("gemm M=512 M=1024", ["twice"]),
        ("gemm M=0", ["M must be a positive"]),
        ("gemm K=-64", ["K must be a positive"]),
        ("gemm N=1.5", ["N must be a positive whole"]),
        ("gemm M=1000", ["multiple of 512", "`M=1024 N=4096 K=4096`", "`hopper-gemm M=1000"]),
        ("gemm M=768", ["multiple of 512"]),
        ("gemm dtype=fp8", ["fp16, bf16"]),
        ("fa4 heads=32 kv_heads=5", ["not divisible"]),
        ("fa4 heads=12 kv_heads=4", ["must divide 128"]),
        ("fa4 seq_len=1000", ["multiple of 128"]),
        ("fa4 causal=maybe", ["true or false"]),
        ("gemm --gpu a100", ["a100", "b200"]),
        ("gemm --gpu none.toml", ["none.toml"]),
        ("gemm --gpu h100", ["Blackwell", "--gpu b200"]),
        ("gemm --set tma_rat=1", ["'tma_rate'"]),
        ("gemm -o nowhere/a.run", ["nowhere"]),
        ("missing.py:kernel", ["No such file"]),
        ("missing.py", ["missing.py:name"]),
    ],
)
def test_a_wrong_call_gets_one_line_and_status_2(args, words):
    assert_refused(warpsight("simulate", *args.split()), *words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\nimport absent_module", ["line 2", "absent_module"]),
        ("def kernel(:", ["SyntaxError", "line 1"]),
        ("def kernal(): pass", ["'kernel'", "'kernal'"]),
        ("def kernel(): return 3", ["int, not a kernel"]),
        ("def kernel(size): pass", ["'size'", "name=value"]),
    ],
)
def test_a_file_that_gives_no_kernel_gets_one_line_and_status_2(tmp_path, source, words):
    (tmp_path / "mine.py").write_text(source)
    assert_refused(warpsight("simulate", "mine.py:kernel", cwd=tmp_path), *words)


def test_a_users_kernel_that_hangs_ends_with_a_report_and_status_1(tmp_path):
    (tmp_path / "mine.py").write_text("""from tvm.script import tirx as T
@T.prim_func
def kernel():
    T.device_entry()
    T.cta_id([1])
    thread = T.thread_id([32])
    ready = T.alloc_buffer((1,), "uint64", scope="shared")
    if thread == 0:
        T.ptx.mbarrier.init.shared.b64(ready.ptr_to([0]), T.uint32(1))
    T.cuda.mbarrier_wait(ready.ptr_to([0]), 0)
""")
    result = warpsight("simulate", "mine.py:kernel", "--json", cwd=tmp_path)
    summary = json.loads(result.stdout)
    (finding,) = summary["findings"]
    assert (result.returncode, finding["kind"], finding["line"]) == (1, "deadlock", 10)
    assert "ready" in finding["message"]
    assert summary["time_us"] is None
