"""What-if lists. Mostly a hand-written Program stands in for each build, which would be slow."""

import threading

import pytest
from msgspec.structs import replace

import warpsight
from tests.pipelines import pipeline, run_pipeline
from tests.programs import THREAD, op, program, round_gpu, shared
from warpsight.jobs import builder, hardware_changes, trials, tuning, vetting
from warpsight.jobs import prepare as programs
from warpsight.jobs.hardware_changes import HARDWARE, TENSOR_RATE, Result, agreement
from warpsight.jobs.knobs import Knobs
from warpsight.jobs.trials import Trials
from warpsight.jobs.what_if import ask_what_if, try_mending
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import load_gpu
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import Load
from warpsight.sim.ir.program import Work
from warpsight.sim.launch import Tensor
from warpsight.sim.simulation import simulate_program

FACTORY = """\
WIDTH = 128
raise SystemExit("reading the signature must not run this file")
def make(steps=16, depth=2, *, tile_n=WIDTH, block_rows=65536): ...
def chooses(stages=None): ...
def printed():
    PIPE_DEPTH, F16_SIZE = 2, 2
    BLK_N = 128
"""
# Halving ROUNDS is the fastest change, passes check, and leaves out half of the sum.
SUM = """\
from tvm.script import tirx as T
def build(rows=2048):
    ROUNDS, THREADS = 8, 32
    @T.prim_func
    def kernel(x: T.Buffer((rows, 8), "float32"), y: T.Buffer((rows,), "float32")):
        T.device_entry()
        block = T.cta_id([1])
        thread = T.thread_id([THREADS])
        for turn in T.serial(rows // THREADS):
            total = T.alloc_local((1,), "float32")
            total[0] = T.float32(0)
            for k in T.unroll(ROUNDS):
                total[0] = T.exp(T.exp(total[0] * T.float32(-1)) - x[turn * THREADS + thread, k])
            y[turn * THREADS + thread] = total[0]
    return kernel
"""


def build(target, params, arch, progress):
    width = params.get("tile_n") or params.get("BLK_N") or 128
    if width == 64:
        raise InputError("tile_n=64 is too narrow.")
    stages = params.get("depth") or params.get("stages") or params.get("PIPE_DEPTH") or 2
    made = pipeline(stages, steps=16 * 128 // width, n=width, ctas=1)
    if width == 256:  # its output takes the room of five stages
        made = replace(made, shared_bytes=made.shared_bytes + 5 * 16384)
    rows = params.get("block_rows", 65536)
    return replace(made, tensors={"A": Tensor((rows, 4096), "float16")})


def silent(done, total):
    pass


@pytest.fixture
def ask(tmp_path, monkeypatch):
    (file := tmp_path / "mine.py").write_text(FACTORY)
    monkeypatch.setattr(programs, "build", build)
    monkeypatch.setattr(builder, "call", lambda function, *_: function(None))
    monkeypatch.setattr(vetting.Vetting, "of", lambda _, values: (True, "It passes."))

    def ask(name="make", hardware=HARDWARE[:1], **params):
        monkeypatch.setattr(hardware_changes, "HARDWARE", hardware)
        run = programs.prepare(f"{file}:{name}", params, round_gpu(sm_count=1)).simulate()
        advice = ask_what_if(f"{file}:{name}", run, False, silent)
        return run, {answer.name: answer for answer in advice.answers}, advice

    return ask


def test_a_shallow_ring_gains_from_stages_and_latency_and_not_from_the_tensor_core(ask):
    run, answers, advice = ask(hardware=HARDWARE)
    speedups = [answer.speedup for answer in answers.values() if answer.speedup]
    assert speedups == sorted(speedups, reverse=True)
    assert answers["depth=3"].speedup == run.time_us / answers["depth=3"].outcome.time_us > 1.1
    assert answers["depth=8"].speedup > answers["depth=3"].speedup > 1 > answers["depth=1"].speedup
    assert answers["ex2 rate × 2"].speedup == 1 <= answers["tensor rate × 2"].speedup < 1.1
    assert advice.agrees
    assert '"load latency ÷ 2" gains' in advice.notes[0]

    tried = {name for answer in advice.of("kernel") for name in answer.values}
    assert tried == {"depth", "tile_n"}  # block_rows looks like a tile, but changes a tensor
    assert answers["tile_n=64"].summary()["error"] == "tile_n=64 is too narrow."
    assert "+def make(steps=16, depth=" in advice.diff


def test_constants_are_varied_and_the_winner_is_a_diff(ask):
    _, answers, advice = ask("printed")
    assert advice.best is advice.of("kernel")[0]
    depth, speedup = advice.best.values["PIPE_DEPTH"], advice.best.speedup
    assert depth >= 5  # four stages of 256 cycles cannot hide a load from HBM
    assert advice.best.vetted == "It passes."
    assert advice.step.startswith(f"set PIPE_DEPTH={depth}. Simulated, that is {speedup:.2f}×")
    line = "    PIPE_DEPTH, F16_SIZE ="
    assert f"-{line} 2, 2\n+{line} {depth}, 2" in advice.diff
    assert not any("F16_SIZE" in name for name in answers)


def test_a_wider_tile_is_tried_with_the_stages_that_then_fit(ask, monkeypatch):
    seen = []
    monkeypatch.setattr(programs, "build", lambda *args: seen.append(args[1]) or build(*args))
    _, answers, _ = ask(depth=8)
    assert answers["depth=9"].outcome.error.startswith("A stage takes 16 KB of shared memory")
    assert not any(params["depth"] == 9 for params in seen)
    assert "shared memory" in answers["tile_n=256"].outcome.error
    assert {"depth": 3, "tile_n": 256} in seen


def test_the_search_keeps_to_its_budget(ask, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_VARIANTS", 2)
    assert len(ask()[2].of("kernel")) == 2


def test_long_simulations_shrink_the_budget_and_what_was_left_out_is_named(ask, monkeypatch):
    spans = len(simulate_program(build("", {}, "", None), round_gpu(sm_count=1)).spans)
    monkeypatch.setattr(trials, "MAX_OPERATIONS", 2 * spans + 1)
    run, _, advice = ask(hardware=HARDWARE[::-1])
    tried = [answer.name for answer in advice.of("hardware")]
    assert len(advice.of("kernel")) == len(tried) == 2
    assert "load latency ÷ 2" in tried  # it is the last in the list, but meant for the bottleneck
    assert '"ex2 rate × 2"' in advice.notes[0].partition("Not tried: ")[2]
    assert "its budget of 2 variants" in advice.notes[1]
    assert f"Each simulation takes {spans:,} operations" in advice.notes[2]
    assert Trials("m:k", run, True, silent).affordable(40) == 40


def test_an_idle_core_simulates_what_is_expected_and_that_is_not_done_again(monkeypatch):
    simulated, second_began = [], threading.Event()
    first, second = (trials.Variant(settings={"l2_latency": value}) for value in (100, 200))

    def job(_, variant):
        simulated.append(variant)
        if variant == second:
            second_began.set()
        raise InputError(f"It has {variant.settings['l2_latency']}.")

    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(Trials, "job", job)
    tried = Trials("m:k", run_pipeline(), False, silent, expected=[first, second])
    assert tried.at_once([lambda: second_began.wait(60)]) == [True]
    errors = [trial.outcome.error for trial in tried.simulate([first, second])]
    assert errors == ["It has 100.", "It has 200."]
    assert (simulated.count(first), tried.done) == (1, 3)


def test_a_change_that_fails_its_checks_is_not_recommended(ask, monkeypatch):
    def vet(_, values):
        return values.get("depth", 0) < 4, "It races."

    monkeypatch.setattr(vetting.Vetting, "of", vet)
    _, answers, advice = ask()
    assert (answers["depth=8"].speedup, answers["depth=8"].outcome.error) == (None, "It races.")
    assert advice.best is None or advice.best.values.get("depth", 0) < 4


def test_a_depth_left_to_the_kernel_is_read_from_its_ring(ask):
    assert {"stages=1", "stages=3"} <= set(ask("chooses")[1])


def test_a_catalogue_kernel_is_tried_with_its_choices_and_switches():
    params = {"M": 4096, "dtype": "fp16", "tile_n": 128, "causal": True, "persistent": False}
    knobs = Knobs("hopper-gemm", replace(run_pipeline(steps=4, ctas=1), params=params))
    steps = {name: knobs.steps(name, now) for name, now in knobs.now.items()}
    assert steps == {"tile_n": [64, 256], "persistent": [True]}


@pytest.mark.slow
def test_a_faster_kernel_with_other_values_is_refused_without_a_reference(tmp_path):
    (file := tmp_path / "sum.py").write_text(SUM)
    run = warpsight.simulate(f"{file}:build", "h100")
    knobs = Knobs(f"{file}:build", run)
    vet = vetting.Vetting(knobs, Trials(knobs.kernel, run, False, silent)).of
    passed, words = vet({"ROUNDS": 4})
    assert not passed
    assert "other values than before at rows=512: " in words
    assert vet({"ROUNDS": 16})[0] is False  # it reads past the end of x
    same = "It passes check and computes the same values as before at rows=512."
    assert vet({"THREADS": 64}) == (True, same)


@pytest.mark.parametrize(
    ("base", "fault"), [(shared(0), "bank conflicts"), (1 << TENSOR_SHIFT, "uncoalesced")]
)
def test_a_mended_line_takes_the_time_of_one_that_was_written_well(base, fault, monkeypatch):
    def reading(stride):
        addresses = (apply("add", base, apply("add", apply("mul", THREAD, stride), 0)),) * 8
        space = "shared" if fault == "bank conflicts" else "global"
        body = (op(Load, 4, addresses, line=3), Work(2, fma=4, needs=(space,))) * 20
        return program(*body, tensors={"x": Tensor((1 << 20,), "float32")}, maps=[])

    monkeypatch.setattr(programs, "build", lambda *args: reading(args[1]["stride"]))
    monkeypatch.setattr(builder, "call", lambda function, *_: function(None))
    gpu = round_gpu("h100", sm_count=1)
    bad, good = (programs.prepare("m:k", {"stride": s}, gpu).simulate() for s in (128, 4))
    (answer,) = try_mending(Trials("m:k", bad, False, silent))
    assert (answer.line.fault, answer.line.factor) == (fault, 32 if base == shared(0) else 8)
    assert answer.outcome.cycles == good.cycles < 0.6 * bad.cycles
    assert good.summary()["wasteful_lines"] == []


def test_where_the_hardware_disagrees_the_limit_that_takes_over_is_named():
    ex2 = next(change for change in HARDWARE if change.name == "ex2 rate × 2")
    before = {"tensor core": 70, "arithmetic": 30}
    results = [
        Result(TENSOR_RATE, 1.02, {"tensor core": 35, "arithmetic": 63}),
        Result(ex2, 1.1, {"tensor core": 70, "arithmetic": 21}),
    ]
    agrees, words = agreement("tensor core", before, results)
    assert not agrees
    assert "takes over: the time for arithmetic grows by 33 µs" in words
    assert agreement("arithmetic", before, results)[0]


def test_every_parameter_that_is_changed_exists():
    names = {name for change in HARDWARE for name in f"{change.doubled} {change.halved}".split()}
    assert names <= set(load_gpu("b200").parameters)
