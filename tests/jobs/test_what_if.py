"""What-if lists. A hand-written Program stands in for each build, which would take seconds."""

import pytest
from msgspec.structs import replace

from tests.pipelines import pipeline
from tests.programs import round_gpu
from warpsight.jobs import prepare as programs
from warpsight.jobs.knobs import knob_steps
from warpsight.jobs.what_if import HARDWARE, ask_what_if
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import load_gpu, shipped_gpus
from warpsight.sim.launch import Tensor

FACTORY = """\
WIDTH = 128
raise SystemExit("reading the signature must not run this file")
def make(steps=16, depth=2, *, tile_n=WIDTH, block_rows=65536): ...
def chooses(stages=None): ...
"""


def build(target, params, arch, progress):
    if params.get("tile_n") == 64:
        raise InputError("tile_n=64 is too narrow.")
    stages = params.get("depth") or params.get("stages") or 2
    made = pipeline(stages, steps=16, n=params.get("tile_n", 128))
    rows = params.get("block_rows", 65536)
    return replace(made, tensors={"A": Tensor((rows, 4096), "float16")})


@pytest.fixture
def ask(tmp_path, monkeypatch):
    (file := tmp_path / "mine.py").write_text(FACTORY)
    monkeypatch.setattr(programs, "build", build)

    def ask(name="make", **params):
        run = programs.prepare(f"{file}:{name}", params, round_gpu()).simulate()
        answers = ask_what_if(f"{file}:{name}", run, False, lambda done, total: None)
        return run, {answer.change.name: answer for answer in answers}

    return ask


def test_a_shallow_ring_gains_from_stages_and_latency_and_from_nothing_else(ask):
    run, answers = ask()
    assert list(answers)[:3] == ["depth=8", "load latency ÷ 2", "depth=3"]  # 8 fill the SM
    speedups = [answer.speedup for answer in answers.values() if answer.speedup]
    assert speedups == sorted(speedups, reverse=True)
    assert answers["depth=3"].speedup == run.time_us / answers["depth=3"].outcome.time_us > 1.1
    assert answers["depth=1"].speedup < 1
    assert answers["ex2 rate × 2"].speedup == 1
    assert answers["tensor rate × 2"].speedup == pytest.approx(1, abs=0.01)


def test_only_tuning_parameters_are_tried_and_a_refusal_says_why(ask):
    _, answers = ask()
    tried = {name for answer in answers.values() for name in answer.change.values}
    assert {"depth", "tile_n"} <= tried
    assert not {"steps", "block_rows"} & tried  # the second looks like a tile, but changes a tensor
    assert list(answers)[-1] == "tile_n=64"
    assert answers["tile_n=64"].summary()["error"] == "tile_n=64 is too narrow."


def test_a_stage_that_does_not_fit_is_not_built(ask):
    _, answers = ask(depth=8)
    assert answers["depth=9"].outcome.error.startswith("A stage takes 16 KB of shared memory")


def test_a_depth_left_to_the_kernel_is_read_from_its_ring(ask):
    assert {"stages=1", "stages=3"} <= set(ask("chooses")[1])


def test_a_catalogue_kernel_is_tried_with_its_listed_choices(ask):
    run = replace(ask()[0], params={"M": 4096, "dtype": "fp16", "tile_n": 128})
    assert [(step.name, step.value) for step in knob_steps("gemm", run)] == [
        *(("tile_n", 64), ("tile_n", 256))
    ]


@pytest.mark.parametrize("gpu", shipped_gpus())
def test_every_gpu_has_the_parameters_that_are_changed(gpu):
    assert {name for *_, names in HARDWARE for name in names} <= set(load_gpu(gpu).parameters)
