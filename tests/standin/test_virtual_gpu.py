"""`warpsight.virtual_gpu`: host code that was written for a card."""

import ctypes
import math
import sys
import threading
import time
from unittest import mock

import numpy as np
import pytest
import torch
import tvm

import warpsight
from tests.standin import kernels
from tests.standin.kernels import compiled, doubling
from warpsight.sim.values.execution import Executable


@pytest.fixture
def gpu():
    with warpsight.virtual_gpu() as virtual:
        yield virtual


def cuda(*shape):
    return torch.randn(*shape, device="cuda")


def milliseconds(work):
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    work()
    end.record()
    return start.elapsed_time(end)


def test_a_tensor_is_on_the_gpu_only_if_it_was_put_there(gpu):
    host = torch.ones(4)
    with torch.device("cuda"):
        by_default = torch.ones(4)
    there = [host.cuda(), host.to(0), host.to("cuda", torch.half), host.to(by_default)]
    there += [by_default[1:] + 1, torch.nn.Linear(2, 2).cuda().weight]
    there += [torch.rand(2, device="cuda", generator=torch.Generator("cuda"))]
    assert {str(tensor.device) for tensor in there} == {"cuda:0"}
    there[0].zero_()
    assert host.sum() == 4
    assert not any(t.is_cuda for t in (host, there[0].cpu(), host.copy_(there[0])))
    assert torch.empty(3, device="cuda").isnan().all()


def test_a_thread_has_the_gpu_too(gpu):
    seen = []
    thread = threading.Thread(target=lambda: seen.append(cuda(2).is_cuda))
    thread.start()
    thread.join()
    assert seen == [True]


def test_a_product_of_halves_follows_its_inputs(gpu):
    a = torch.ones(4, 4, dtype=torch.half, device="cuda")
    assert (a @ a)[0, 0] == 4
    a.mul_(2)
    assert (a @ a)[0, 0] == 16 and (a @ a).dtype == torch.half


def test_a_repeated_launch_is_computed_once_and_new_inputs_again(gpu):
    double, x, y = compiled(doubling()), cuda(2, 32), cuda(2, 32)
    with mock.patch.object(Executable, "run", autospec=True, side_effect=Executable.run) as run:
        elapsed = milliseconds(lambda: [double(x, y) for _ in range(5)])
        assert run.call_count == 1 and torch.equal(y, 2 * x)
        double(x.add_(1), y)
        assert run.call_count == 2 and torch.equal(y, 2 * x)
    (only,) = gpu.runs
    cold, warm = gpu.launches[0].times_us.values()
    assert cold == only.time_us and elapsed == pytest.approx((cold + 4 * warm) / 1e3)


def test_a_kernel_that_reads_its_output_is_never_taken_for_a_repeat(gpu):
    add, x, y = compiled(doubling(accumulates=True)), cuda(2, 32).fill_(1), cuda(2, 32).zero_()
    for _ in range(3):
        add(x, y)
    assert (y == 6).all()


def test_a_view_is_written_in_place_and_tvms_own_tensors_work(gpu):
    double, whole = compiled(doubling()), torch.ones(6, 32, device="cuda")
    double(whole[:2], whole[2:4])
    assert whole[:, 0].tolist() == [1, 1, 2, 2, 1, 1]
    x = tvm.runtime.tensor(np.ones((2, 32), np.float32), device=tvm.cuda())
    y = tvm.runtime.empty((2, 32), "float32", device=tvm.cuda())
    double.jit().main(x, y)
    assert (y.numpy() == 2).all()


def test_integers_and_branches_on_data_steer_the_time(gpu):
    fill, x = compiled(kernels.fill_rows), torch.zeros(2, 64, 32, device="cuda")
    for lengths in ([1, 1], [1, 64], [1, 1]):
        fill(torch.tensor(lengths, dtype=torch.int32, device="cuda"), x)
    maybe = compiled(kernels.fill_if_positive)
    for flag in (-1.0, 1.0, 2.0):
        maybe(torch.tensor([flag], device="cuda"), x[0])
    short, long, skipped, taken = (run.cycles for run in gpu.runs)
    assert short < long and skipped < taken


def test_a_loop_count_that_data_gives_steers_the_time(gpu):
    fill, x = compiled(kernels.fill_as_floats_say), torch.zeros(8, 32, device="cuda")
    for count in (3.0, 3.5, 8.0):
        fill(torch.tensor([count], device="cuda"), x)
        assert x.sum() == int(count) * 32
    few, many = gpu.runs  # the first two went the same way
    assert few.cycles < many.cycles
    sectors = [run.summary()["accesses"]["sectors"] for run in (few, many)]
    assert sectors == [1 + 4 * 3, 1 + 4 * 8]
    assert "as its values did" in " ".join(few.notes)


def test_addresses_that_data_gives_steer_the_time(gpu):
    count = compiled(kernels.count_by_bucket)
    for stride in (1, 64):
        x = torch.arange(64, device="cuda").float().reshape(2, 32) % 32 * stride
        counts = torch.zeros(2048, dtype=torch.int32, device="cuda")
        count(x, counts)
        assert counts[::stride][:32].tolist() == [2] * 32
    near, apart = (run.summary()["accesses"]["sectors"] for run in gpu.runs)
    assert (near, apart) == (2 * (4 + 4), 2 * (4 + 32))


def test_with_no_values_a_kernel_that_data_steers_has_no_time():
    with warpsight.virtual_gpu(values=False) as gpu:
        fill, x = compiled(kernels.fill_as_floats_say), torch.zeros(8, 32, device="cuda")
        counts = torch.tensor([3.0], device="cuda")
        assert math.isnan(milliseconds(lambda: fill(counts, x)))
    assert "It has no time" in gpu.runs[0].notes[-1]


def test_every_timer_reads_simulated_time_and_torch_has_none(gpu, capsys):
    from tvm.tirx.bench import bench

    double, x, y = compiled(doubling()), cuda(2, 32), cuda(2, 32)
    started = time.perf_counter()
    double(x, y)
    seconds = time.perf_counter() - started
    times = bench({"ours": lambda: double(x, y), "torch": lambda: torch.mul(x, 2, out=y)})["impls"]
    evaluated = double.mod.time_evaluator("main", tvm.cuda())(x, y).mean
    assert [1e6 * seconds, times["ours"]] == pytest.approx([gpu.runs[0].time_us] * 2)
    assert 0 < 1e6 * evaluated < gpu.runs[0].time_us  # that one does not flush L2
    assert math.isnan(times["torch"]) and "take no simulated time" in capsys.readouterr().err


def test_l2_keeps_a_launchs_tensors_until_torch_runs_a_kernel(gpu):
    double, x, y, other = compiled(doubling()), cuda(2, 32), cuda(2, 32), cuda(2, 32)
    first, again = (milliseconds(lambda: double(x, y)) for _ in range(2))
    new_input = milliseconds(lambda: double(other, y))
    other.zero_()
    flushed = milliseconds(lambda: double(x, y))
    assert again < new_input < first == pytest.approx(flushed)
    assert len(gpu.runs) == 1


@pytest.mark.parametrize("values", [True, False])
def test_a_hang_and_a_stray_read_raise_with_their_findings(values):
    with warpsight.virtual_gpu(values=values) as gpu:
        with pytest.raises(warpsight.KernelError, match=r"deadlock at kernels.py:\d+") as hang:
            compiled(kernels.hangs)(cuda(32))
        with pytest.raises(warpsight.KernelError, match="of x") as stray:
            compiled(doubling(shift=1))(cuda(2, 32), cuda(2, 32))
    assert (hang.value.finding.kind, stray.value.finding.kind) == ("deadlock", "bounds")
    assert [run.failed for run in gpu.runs] == [True, True]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [torch.ones(2, 32)], "y is on the CPU"),
        (lambda: [cuda(2, 32).half()], "y must be a tensor of float32"),
        (lambda: [cuda(1, 32)], r"y must have the shape \[2, 32\]"),
        (lambda: [cuda(32, 2).T], "y must be contiguous"),
        (lambda: [], "takes 2 arguments"),
    ],
)
def test_arguments_that_a_card_would_refuse_are_refused(gpu, make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compiled(doubling())(cuda(2, 32), *make())


def test_torch_and_tvm_are_left_as_they_were_found():
    owners = torch, torch.cuda, torch.cuda.nvtx, torch.testing, tvm, tvm.runtime, tvm.tirx
    owners += tvm.target.Target, time, ctypes, threading.Thread, np.testing

    def state():
        return [dict(vars(owner)) for owner in owners], list(sys.meta_path)

    with warpsight.virtual_gpu(values=False):  # libraries add names as they first load
        compiled(doubling())(cuda(2, 32), cuda(2, 32))
    before = state()
    with pytest.raises(ZeroDivisionError), warpsight.virtual_gpu("h100", values=False):
        assert tvm.target.Target("cuda").attrs["arch"] == "sm_90a"
        double, x = compiled(doubling()), cuda(2, 32)
        raise ZeroDivisionError
    assert state() == before and not x.is_cuda
    assert tvm.compile.__module__.startswith("tvm")
    with pytest.raises(warpsight.InputError, match="launched outside"):
        double(x, x)


def test_tensors_are_aligned_as_torch_aligns_them_on_a_gpu():
    with warpsight.virtual_gpu():
        tensors = [torch.empty(size, device="cuda") for size in range(1, 40)]
        assert {tensor.data_ptr() % 512 for tensor in tensors} == {0}
