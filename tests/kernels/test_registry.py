"""Naming and capturing the kernels of tirx-kernels. `benchmarks/breadth.py` runs them all."""

import ctypes
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import warpsight
from tests.programs import ops
from tests.sim.frontends import samples
from warpsight import InputError, Tensor
from warpsight.jobs.lookup import look_up
from warpsight.jobs.workloads import only_launch
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.upstream import capture
from warpsight.kernels.upstream.registry import labels, published_times, registry
from warpsight.sim.frontends.tirx.lines import quick_lines
from warpsight.sim.gpu import load_gpu
from warpsight.sim.tables import Action
from warpsight.standin.driver import Driver, listening
from warpsight.standin.shapes import ValuesNeeded


def test_every_kernel_of_the_suite_is_registered_and_hides_none_of_ours():
    root = Path(capture.runner.__file__).parent
    assert {path.stem for path in root.glob("bench_suite/config/**/*.yaml")} <= set(registry())
    assert not set(registry()) & set(CATALOGUE)


def test_the_default_config_is_the_suites_medium_one():
    assert look_up("rmsnorm", {}).params == {"config": "hs4096_bs128"}
    assert set(published_times("rmsnorm")) <= set(labels("rmsnorm"))


@pytest.mark.parametrize(
    ("kernel", "params", "message"),
    [
        ("rmsnrom", {}, "Did you mean 'rmsnorm'"),
        ("rmsnorm", {"label": "x"}, "Unknown rmsnorm parameter 'label'"),
        ("rmsnorm", {"launch": -1}, "launch must be a whole number from 0"),
        ("rmsnorm", {"rows": "nowhere.npy"}, "Cannot read rows=nowhere.npy"),
    ],
)
def test_a_bad_call_is_refused_before_any_build(kernel, params, message):
    with pytest.raises(InputError, match=message):
        look_up(kernel, params)


def test_a_kernel_runs_by_its_name_and_config():
    run = warpsight.simulate("rmsnorm", config="hs128_bs32", full=True)
    assert run.title == "rmsnorm config=hs128_bs32"
    assert sum(size for (size,) in ops(run, Action.GLOBAL_STORE, "bytes")) == 32 * 128 * 2


def test_launch_capture_finds_each_launch_with_its_maps():
    with quick_lines():
        workload = capture.flash_attention_backward_sm100("b1_s2048_h16_causal")
    with pytest.raises(InputError, match="3 launches"):
        only_launch(workload, None)
    main = only_launch(workload, 1)
    queries = main.tensor_maps["q_row_map"]
    assert main.tensors[queries.tensor] == Tensor((2048 * 16 * 128,), "float16")
    assert np.prod(queries.dims) == 2048 * 16 * 128


def test_a_library_that_a_module_keeps_open_serves_the_next_stand_in_too():
    first, second, encoded = Driver(), Driver(), ctypes.c_uint64()
    with listening(first):
        kept = ctypes.CDLL("libcuda.so.1")
    with listening(second):
        kept.cuTensorMapEncodeTiled(
            ctypes.addressof(encoded), 0, 1, 64, [16], [], [16], [1], 0, 0, 0, 0
        )
    assert second.map_at(ctypes.addressof(encoded)).address == 64 and not first.maps


def test_a_captured_fp8_gemm_issues_the_flops_of_its_problem():
    run = warpsight.simulate(capture.deepgemm_sm100_fp8_gemm_1d1d, config="m4096_n576_k7168")
    assert not run.findings
    assert 1 <= run.flops / (2 * 4096 * 576 * 7168) < 1.2  # whole tiles cover a little more


@pytest.mark.parametrize(
    ("kernel", "config", "message"),
    [
        ("rmsnorm", "hs128_bs33", "Did you mean 'hs128_bs3"),
        ("bmm_fp8_rubin", "first", r"bmm_fp8_rubin\.py:\d+ needs sm_107a"),
    ],
)
def test_what_cannot_be_captured_says_why(kernel, config, message):
    with pytest.raises(InputError, match=message):
        capture.capture_launch(kernel, config)


def test_without_a_gpu_small_tensors_have_values_and_large_ones_only_shapes():
    stand_in = capture.BenchmarkCapture(load_gpu("b200"))
    with stand_in.installed():
        lengths = torch.tensor([3, 4], device="cuda").cumsum(0)
        huge = torch.randn(1 << 20, 1 << 20, device="cuda").half()
        assert lengths.is_cuda and lengths.tolist() == [3, 7]
        assert huge[1].data_ptr() - huge.data_ptr() == 2 << 20
        with pytest.raises(ValuesNeeded):
            int(huge.argmax())
        lengths.copy_(huge[0, :2])
    assert not stand_in.memory.has_values(lengths) and not torch.zeros(1).is_cuda


def test_an_array_comes_from_a_file_and_is_read_again_when_that_changes(tmp_path):
    kernel, path = f"{samples.__file__}:ragged", tmp_path / "lengths.npy"
    np.save(path, np.array([1, 5, 2]))
    run = warpsight.simulate(kernel, full=True, lengths=str(path))
    assert len(ops(run, Action.GLOBAL_STORE, "offset")) == 8
    assert run.params == {"lengths": str(path)}
    before = look_up(kernel, {"lengths": path}).params
    assert look_up(kernel, {"lengths": np.array([1, 5, 2])}).params == before
    np.save(path, np.array([1, 1, 1]))
    assert look_up(kernel, {"lengths": path}).params != before


class Marks:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_file_is_never_unpickled(tmp_path):
    mark, path = tmp_path / "ran", tmp_path / "lengths.npy"
    for write in (
        lambda: np.save(path, np.array([Marks(mark)], object)),
        lambda: path.write_bytes(pickle.dumps(Marks(mark))),
        lambda: path.write_bytes(b""),
    ):
        write()
        with pytest.raises(InputError, match=r"is not a \.npy file of plain numbers"):
            look_up("rmsnorm", {"lengths": path})
    assert not mark.exists()
