"""Compiling and bundling, which need nvcc and no GPU."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from tests.kernels import user_kernels
from warpsight.jobs.lookup import look_up
from warpsight.kernels.hardware import compile as compiler
from warpsight.kernels.hardware.arguments import describe_arguments
from warpsight.kernels.hardware.bundle import add_to_bundle
from warpsight.kernels.hardware.portable import export_reference
from warpsight.kernels.hardware.runner.checking import Problem
from warpsight.kernels.hardware.runner.faults import KernelFailure
from warpsight.kernels.hardware.runner.layout import MANIFEST
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.target import load_launch
from warpsight.sim.launch import Launch, Tensor
from warpsight.sim.tables import Action

needs_nvcc = pytest.mark.skipif(not compiler.find_nvcc(), reason="nvcc is not installed")
BUILDS = ("plain", "stamped", "probed", "rehearsed")


def launch_of(kernel, **params):
    request = look_up(kernel, params)
    return load_launch(request.target, request.params)


def manifest_of(folder):
    return json.loads((folder / MANIFEST).read_bytes())


@needs_nvcc
@pytest.mark.parametrize(
    ("kernel", "params", "kinds", "expected"),
    [
        ("gemm", {"M": 1024, "N": 1024, "K": 1024}, ["tensor"] * 3, Action.CLC_QUERY),
        ("fa4", {"seq_len": 256, "heads": 2}, ["map"] * 7, Action.BRANCH_TAKEN),
    ],
)
@pytest.mark.slow
def test_upstream_kernels_bundle_for_a_b200_with_probes(tmp_path, kernel, params, kinds, expected):
    folder = add_to_bundle(tmp_path, launch_of(kernel, **params), kernel, params)
    manifest = manifest_of(folder)
    assert manifest["arch"] == "sm_100a"
    assert [argument["kind"] for argument in manifest["arguments"]] == kinds
    cubins = {(folder / f"{build}.cubin").read_bytes() for build in BUILDS}
    assert len(cubins) == len(BUILDS)
    assert all(cubin.startswith(b"\x7fELF") and b"sm_100" in cubin for cubin in cubins)
    probed = {event["action"] for event in manifest["probes"]["events"]}
    assert {Action.TMA_LOAD, Action.MMA, Action.TMEM_LOAD, expected} <= probed
    # The runner can make the tensors and compute the answer from the manifest alone.
    problem = Problem.of_bundle(folder, manifest, "cpu")
    problem.draw()
    (output,) = problem.outputs.values()
    output.copy_(problem.reference(*problem.inputs))
    assert problem.check("") < 1e-3


@pytest.fixture(scope="module")
def users_configuration(tmp_path_factory):
    bundle = tmp_path_factory.mktemp("bundle")
    return add_to_bundle(bundle, user_kernels.doubled(), "../my.py:doubled", {}, timeline=False)


@needs_nvcc
def test_a_users_reference_travels_without_its_file(users_configuration):
    problem = Problem.of_bundle(users_configuration, manifest_of(users_configuration), "cpu")
    problem.draw()
    x, y = problem.tensors.values()
    torch.mul(x, 2, out=y)
    assert problem.check("here") == 0
    problem.poison()
    with pytest.raises(KernelFailure, match="1,000 are NaN or were never written"):
        problem.check("here")


@needs_nvcc
def test_a_bundle_needs_neither_tvm_nor_an_installed_warpsight(users_configuration):
    bundle = users_configuration.parent.parent
    script = (
        "import sys; sys.path.insert(0, sys.argv[1]); sys.modules.update(tvm=None, msgspec=None)\n"
        "from warpsight.kernels.hardware.runner import batch, result, trial\n"
        "print(*(m.__file__ for n, m in sys.modules.items() if n.startswith('warpsight')))"
    )
    command = [sys.executable, "-c", script, str(bundle)]
    files = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert files
    assert all(file.startswith(str(bundle)) for file in files)
    assert (bundle / "__main__.py").is_file()


@needs_nvcc
def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="is not a bundle"):
        add_to_bundle(tmp_path, user_kernels.doubled(), "doubled", {})
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@needs_nvcc
def test_the_wrong_gpu_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Wrong GPU.*need sm_90a, not sm_100a"):
        add_to_bundle(tmp_path, launch_of("hopper-gemm"), "hopper-gemm", {}, "sm_100a")


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(InputError, match="No CUDA compiler"):
        compiler.compile_kernel(user_kernels.doubled(), "sm_90a")


@needs_nvcc
def test_nvccs_first_error_is_the_message():
    with pytest.raises(InputError, match=r"nvcc cannot compile.*\"nonsense\" is undefined"):
        compiler.assemble("__global__ void k() { nonsense; }", "sm_90a")


def test_ptxas_report_is_read():
    log = (
        "ptxas info : (C7510) Potential Performance Loss: wgmma.mma_async instructions are "
        "serialized due to ...\n 8 bytes stack frame, 12 bytes spill stores, 16 bytes spill loads\n"
        "ptxas info : Used 168 registers, used 1 barriers"
    )
    compiled = compiler.Compiled("", b"", log)
    assert (compiled.registers, compiled.spill_bytes, len(compiled.serialized)) == (168, 12, 1)


def test_shapes_come_from_the_signature_and_the_scalars():
    arguments, tensors = describe_arguments(user_kernels.doubled(factor=3))
    assert tensors == dict.fromkeys("XY", Tensor((1000,), "float32"))
    assert [argument.get("value") for argument in arguments] == [None, None, 1000, 3.0]


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        (Launch(user_kernels.scale), "leaves the shape of X open"),
        (Launch(user_kernels.scale, scalars={"n": 8}), "Give it as factor=VALUE"),
        (replace(user_kernels.doubled(), outputs=("Z",)), "Unknown tensor 'Z'"),
        (replace(user_kernels.copy_by_map, tensor_maps={}), "source is a tensor map"),
    ],
)
def test_what_a_launch_leaves_out_is_named(launch, words):
    with pytest.raises(InputError, match=words):
        describe_arguments(launch)


def test_a_reference_that_branches_on_values_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot follow the reference"):
        export_reference(lambda x: x if x.sum() > 0 else -x, [Tensor((4,), "float32")], tmp_path)
