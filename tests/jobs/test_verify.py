import json
import sys
from pathlib import Path

import pytest
from tvm.script import tirx as T
from typer.testing import CliRunner

import warpsight
from warpsight import InputError, Launch
from warpsight.cli.commands import cli


def doubling(mistake=""):
    @T.prim_func
    def double(x: T.Buffer((4, 32), "float32"), y: T.Buffer((4, 32), "float32")):
        T.device_entry()
        row = T.cta_id([4])
        lane = T.thread_id([32])
        staged = T.alloc_buffer((64,), "float32", scope="shared")
        staged[lane] = x[row, lane]
        T.cuda.cta_sync()
        if mistake == "a row is tripled":
            y[row, lane] = staged[lane] * T.cast(2 + row // 3, "float32")
        elif mistake == "a row is skipped":
            if row != 1:
                y[row, lane] = staged[lane] * T.float32(2)
        elif mistake == "reads what nobody wrote":
            y[row, lane] = staged[lane + 32] * T.float32(2)
        else:
            y[row, lane] = staged[lane] * T.float32(2)

    return double


def with_reference(mistake=""):
    return Launch(doubling(mistake), outputs=("y",), reference=lambda x: 2 * x)


def messages(run):
    return " ".join(finding.message for finding in run.findings)


def test_a_right_kernel_is_right():
    run = warpsight.verify(with_reference())
    assert (run.verification.status, run.verification.relative_error) == ("right", 0)
    assert not run.findings


def test_a_wrong_result_names_its_rows_its_cta_and_its_line():
    run = warpsight.verify(with_reference("a row is tripled"))
    (finding,) = run.findings
    assert run.failed and run.verification.status == "wrong"
    assert "32 of the 128 elements of y are wrong" in finding.message
    assert " 3 stored the first" in finding.message
    assert "2 + row // 3" in Path(__file__).read_text().splitlines()[finding.line - 1]
    (errors,) = run.verification.maps
    assert [sum(row) for row in errors.wrong] == [0, 0, 0, 32]
    assert [row[0] for row in errors.block] == [0, 1, 2, 3]


def test_output_that_nobody_wrote_is_reported():
    run = warpsight.verify(with_reference("a row is skipped"))
    assert run.verification.status == "wrong"
    assert "32 of the 128 elements of y" in messages(run) and "written" in messages(run)


def test_what_check_and_the_values_both_see_is_said_once():
    run = warpsight.verify(with_reference("a row is skipped"))
    assert messages(run).count("never written") == 1


def test_a_kernel_that_its_data_steers_is_checked_too():
    @T.prim_func
    def pick(x: T.Buffer((32,), "float32"), y: T.Buffer((64,), "float32")):
        T.device_entry()
        T.cta_id([1])
        thread = T.thread_id([64])
        staged = T.alloc_buffer((64,), "float32", scope="shared")
        staged[thread] = x[thread % 32]  # no barrier follows
        y[thread] = staged[T.cast(T.abs(x[thread % 32]) * T.float32(20), "int32") % 64]

    run = warpsight.verify(pick)
    assert "race" in {finding.kind for finding in run.findings}


def test_with_no_reference_the_result_is_unchecked():
    run = warpsight.verify(doubling("a row is tripled"))
    assert run.verification.status == "unchecked" and not run.failed


def test_poison_is_found_with_no_reference():
    run = warpsight.verify(doubling("reads what nobody wrote"))
    assert run.failed
    assert "128 of the 128 elements of y are NaN" in messages(run)
    assert "staged" in messages(run) and "nothing has written it" in messages(run)


def test_the_seed_chooses_the_inputs():
    runs = [warpsight.verify(with_reference("a row is tripled"), seed=seed) for seed in (1, 1, 2)]
    first, again, other = (run.verification.relative_error for run in runs)
    assert first == again != other


def test_a_saved_run_keeps_its_verification(tmp_path):
    run = warpsight.verify(with_reference("a row is skipped"))
    run.save(tmp_path / "wrong.run")
    assert warpsight.load(tmp_path / "wrong.run").verification == run.verification


@pytest.mark.parametrize(
    "mistake, status, code", [("", "right", 0), ("a row is tripled", "wrong", 1)]
)
def test_the_command_gives_json_and_a_status(mistake, status, code):
    named = [f"{__name__}:with_reference", *[f"mistake={mistake}"] * bool(mistake)]
    result = CliRunner().invoke(cli, ["verify", *named, "--json"])
    report = json.loads(result.stdout)
    assert (result.exit_code, report["status"]) == (code, status)
    assert (report["relative_error"] > 0.1) == bool(mistake)


def test_a_launch_that_is_too_large_is_refused_with_a_way_out():
    with pytest.raises(InputError, match=r"shape with 1/\d+ of the work.*--no-values"):
        warpsight.verify("simt-gemm-naive", M=8192, N=8192, K=8192)


def test_tensors_that_are_too_large_are_refused_before_they_are_made():
    @T.prim_func
    def corner(x: T.Buffer((2**15, 2**15), "float32")):
        T.device_entry()
        T.cta_id([1])
        lane = T.thread_id([32])
        x[0, lane] = T.float32(1)

    with pytest.raises(InputError, match=r"4\.0 GB.*smaller shape"):
        warpsight.verify(corner)


def test_a_module_in_the_working_folder_is_found(tmp_path, monkeypatch):
    (tmp_path / "my_doubling.py").write_text(f"from {__name__} import with_reference\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    assert warpsight.verify("my_doubling:with_reference").verification.status == "right"
