"""Triton's own machinery on the stand-in: autotuning, timers, kinds of argument, and bundles."""

import json
import runpy

import pytest

import warpsight
from warpsight.sim.errors import InputError

pytestmark = pytest.mark.triton

KERNELS = """
import torch, triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": b}) for b in (16, 1024)], key=["n"], cache_results=True)
@triton.jit
def increment(x, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, at < n) + 1, at < n)

def tuned(n=1 << 16):
    x = torch.zeros(n, device="cuda")
    increment[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, n)
    return x

@triton.jit
def scale(pair, factor, negate, unused, big):
    at = tl.arange(0, 64)
    value = tl.load(pair[0] + at) * factor + (big >> 40)
    tl.store(pair[1] + at, tl.where(negate, -value, value))

@triton.jit
def gather_sine(x, index, out):
    at = tl.arange(0, 128)
    tl.store(out + at, tl.sin(tl.load(x + tl.load(index + at))))

@triton.jit
def pad(x, starts, y):
    i = tl.program_id(0)
    first = tl.load(starts + i)
    rows = tl.load(starts + i + 1) - first
    own = tl.make_tensor_descriptor(x + 32 * first, [rows, 32], [32, 1], [8, 32])
    tl.store(y + 256 * i + 32 * tl.arange(0, 8)[:, None] + tl.arange(0, 32), own.load([0, 0]))

def padded():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    x, y = torch.randn(11, 32, device="cuda"), torch.empty(2, 8, 32, device="cuda")
    pad[(2,)](x, torch.tensor([0, 3, 11], dtype=torch.int32, device="cuda"), y)
    return x.tolist(), y.tolist()

@triton.jit
def move_rows(x, sources, targets, y):
    at = tl.arange(0, 32)
    rows = tl.make_tensor_descriptor(x, [40, 64], [64, 1], [1, 64]).gather(tl.load(sources + at), 0)
    tl.make_tensor_descriptor(y, [32, 64], [64, 1], [1, 64]).scatter(rows, tl.load(targets + at), 0)

def moved():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    x, y = torch.randn(40, 64, device="cuda"), torch.empty(32, 64, device="cuda")
    sources, targets = (torch.randperm(n, device="cuda")[:32] for n in (40, 32))
    move_rows[(1,)](x, sources.int(), targets.int(), y)
    return x[sources].tolist(), y[targets].tolist()

@triton.jit
def broken(x):
    tl.store(x + tl.arange(0, 3), 0)

def launch_broken():
    broken[(1,)](torch.zeros(3, device="cuda"))
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("triton") / "mine.py").write_text(KERNELS)
    return path


@pytest.fixture(scope="module")
def mine(file):
    return runpy.run_path(str(file))


def test_a_descriptor_gathers_and_scatters_rows(mine):
    with warpsight.virtual_gpu("b200") as gpu:
        wanted, got = mine["moved"]()
    assert got == wanted and not gpu.runs[0].findings


def test_autotune_takes_the_faster_and_its_trials_change_nothing(mine):
    with warpsight.virtual_gpu("h100") as gpu:
        assert mine["tuned"]().tolist() == [1] * (1 << 16)
        milliseconds = mine["triton"].testing.do_bench(mine["tuned"], quantiles=[0.5, 0.2])
    (run,) = gpu.runs
    assert run.grid == (64, 1, 1)
    assert milliseconds == pytest.approx([run.time_us / 1e3] * 2)
    assert not mine["increment"].cache  # or the next GPU would keep this one's choice


def test_a_report_says_that_the_choice_was_simulated(mine):
    run = warpsight.simulate(mine["tuned"], "h100")
    assert run.grid == (64, 1, 1) and "by simulated time" in " ".join(run.notes)


def test_tuples_scalars_and_a_tensor_that_is_given_twice(mine):
    with warpsight.virtual_gpu() as gpu:
        x = mine["torch"].arange(64.0, device="cuda")
        mine["scale"][(1,)]((x, x), 0.5, True, None, 3 << 40)
        mine["scale"][(0,)]((x, x), 0.5, True, None, 3 << 40)  # an empty grid does nothing
    assert x.tolist() == [-(i / 2 + 3) for i in range(64)]
    assert [len(run.tensors) for run in gpu.runs] == [1]


def test_indices_from_a_tensor_and_a_function_of_libdevice(mine):
    torch = mine["torch"]
    with warpsight.virtual_gpu("h100") as gpu:
        x, index = torch.logspace(-2, 9, 128, device="cuda"), torch.randperm(128, device="cuda")
        mine["gather_sine"][(1,)](x, index, out := torch.empty_like(x))
        torch.testing.assert_close(out, x[index].sin())
    assert gpu.runs[0].time_us and gpu.runs[0].findings == []


def test_a_backward_pass_may_launch_kernels(mine):
    torch = mine["torch"]

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return 2 * x

        @staticmethod
        def backward(context, gradient):
            out = torch.empty_like(gradient)
            mine["scale"][(1,)]((gradient, out), 2.0, True, None, 1 << 36)
            return -out

    with warpsight.virtual_gpu():
        x = torch.ones(64, device="cuda", requires_grad=True)
        (3 * Double.apply(x)).sum().backward()
    assert x.grad.tolist() == [6] * 64


def test_a_table_of_pointers_is_refused_and_not_blamed(mine):
    with warpsight.virtual_gpu(), pytest.raises(InputError, match="index holds the addresses"):
        x = mine["torch"].zeros(128, device="cuda")
        table = mine["torch"].tensor([x.data_ptr()] * 128, device="cuda")
        mine["gather_sine"][(1,)](x, table, x)


def test_a_tensor_on_the_cpu_is_refused(mine):
    with warpsight.virtual_gpu(), pytest.raises(ValueError, match="is on the CPU"):
        x = mine["torch"].zeros(64)
        mine["scale"][(1,)]((x, x), 0.5, True, None, 3 << 40)


def test_a_kernel_that_nothing_launches_and_one_that_does_not_compile(mine):
    with pytest.raises(InputError, match="Name a function that launches it"):
        warpsight.simulate(mine["scale"])
    with pytest.raises(InputError, match=r"tl.arange\(0, 3\).*power of 2"):
        warpsight.simulate(mine["launch_broken"])


def test_a_bundle_needs_neither_nvcc_nor_tvms_runtime(example, tmp_path):
    from warpsight.kernels.hardware.bundle import add_to_bundle
    from warpsight.standin.capture import load_launch

    launch = load_launch(f"{example('gluon_pipeline')}:main", {}, "sm_90a")
    folder = add_to_bundle(tmp_path / "bundle", launch, "square", {})
    manifest = json.loads((folder / "launch.json").read_text())
    kinds = [argument["kind"] for argument in manifest["arguments"]]
    assert kinds == ["map", *["bits"] * 4, "tensor", "bits", "scratch", "bits"]
    assert (manifest["arch"], manifest["run"]["threads"]) == ("sm_90a", 256)
    assert (folder / "plain.cubin").read_bytes() == launch.kernel.cubin.code
    assert (folder / "stamped.cubin").read_bytes() != launch.kernel.cubin.code
    assert not list(tmp_path.rglob("*.so"))


def test_a_descriptor_may_have_a_length_that_the_kernel_loads(file):
    with warpsight.virtual_gpu() as gpu:
        x, y = runpy.run_path(str(file))["padded"]()
    assert y == [x[:3] + [[0.0] * 32] * 5, x[3:]]
    (run,) = gpu.runs
    assert run.time_us and run.findings == []
