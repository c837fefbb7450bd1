import itertools
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import warpsight
from tests.programs import always_sampling, ops
from tests.sim.frontends import more_samples, samples
from warpsight import InputError, Launch
from warpsight.jobs.prepare import prepare
from warpsight.sim.ir.expr import DATA, Apply, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import Load, Op, Store
from warpsight.sim.ir.passes.fusing import fuse
from warpsight.sim.ir.passes.registers import TEMPORARIES, estimate_registers
from warpsight.sim.ir.program import Assign, For, If, Program, Site, walk
from warpsight.sim.tables import Action


def line_of(comment):
    lines = Path(more_samples.__file__).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def stored_rows(run):
    return sorted(offset // 128 for (offset,) in ops(run, Action.GLOBAL_STORE, "offset"))


def test_block_scaled_mmas_under_four_elections_are_one_operation_that_the_prepass_can_count():
    job = prepare(more_samples.block_scaled, {})
    (guard,) = (s for s in walk(job.program.body) if isinstance(s, If))
    assert job.program.sites[guard.site].line == line_of("the election")
    with always_sampling():
        run = job.simulate()
    assert set(ops(run, Action.MMA, "flops")) == {(4 * 2 * 128 * 128 * 64,)}
    assert run.flops == 200 * 4 * 2 * 128 * 128 * 64 and len(run.ctas) < 200


def test_mma_sync_counts_its_flops_on_either_chip():
    for gpu in ("h100", "b200"):
        assert warpsight.simulate(more_samples.warp_level, gpu).flops == 3 * 4 * 5 * 2 * 16 * 8 * 16


def test_indices_steer_after_cp_async_has_copied_them():
    assert stored_rows(warpsight.simulate(more_samples.gathering, rows=np.arange(32) * 3)) == [9]
    with pytest.raises(InputError, match=rf":{line_of('the gather')} .* rows=FILE.npy"):
        warpsight.simulate(more_samples.gathering)


def test_an_atomic_counter_needs_its_first_value_and_then_deals_each_row_once():
    with pytest.raises(InputError, match=rf":{line_of('the last row')} .* next_row=FILE.npy"):
        warpsight.simulate(more_samples.dealing)
    run = warpsight.simulate(more_samples.dealing, next_row=np.array([1]))
    rows = ops(run, Action.GLOBAL_STORE, "tensor", "offset")
    assert sorted(offset // 128 for tensor, offset in rows if tensor == 1) == [1, 2, 3, 4]


def test_a_loop_that_only_data_can_end_goes_round_once():
    run = warpsight.simulate(more_samples.converging)
    assert not run.findings and stored_rows(run) == [0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"lengths": np.ones(3)}, "must hold integers, not float64"),
        ({"lengths": np.arange(4)}, r"has the shape \(3,\), and its array has \(4,\)"),
        ({"length": np.arange(3)}, "Did you mean 'lengths'"),
        ({"x": np.zeros((3, 8, 32), int)}, "x is a tensor of float32"),
    ],
)
def test_a_wrong_array_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        warpsight.simulate(samples.ragged, **given)


def test_a_workload_takes_the_time_of_all_its_launches_and_shows_the_longest():
    short, long = samples.clipped, samples.ring()
    run = warpsight.simulate(Launch(short, then=[long]))
    alone = [warpsight.simulate(kernel) for kernel in (short, long)]
    assert run.time_us == pytest.approx(alone[0].time_us + alone[1].time_us)
    assert run.cycles == alone[1].cycles
    assert "All else is of launch 1" in run.notes[-1]


def test_an_array_that_an_earlier_launch_writes_is_asked_for():
    assert stored_rows(warpsight.simulate(more_samples.after(samples.ragged, samples.ragged)))
    workload = more_samples.after(more_samples.counting, samples.ragged)
    with pytest.raises(InputError, match=r"lengths=FILE\.npy"):
        warpsight.simulate(workload)
    run = warpsight.simulate(workload, lengths=np.array([8, 0, 0]))
    assert "2 launches" in run.notes[-1]


def test_registers_count_the_values_that_are_alive_at_once():
    def fill(var):
        return [Assign(0, Ref(var, i), DATA) for i in range(40)]

    def use(var):
        return Store(0, 4, (0,), values=tuple(Ref(var, i) for i in range(40)))

    def estimate(*body, **limits):
        sizes = {0: 40, 1: 40}
        return estimate_registers(Program(body=body, array_sizes=sizes, threads=128, **limits))

    assert estimate(*fill(0), use(0), *fill(1), use(1)) == TEMPORARIES + 40
    kept_for_next_trip = For(0, 2, 0, apply("add", Ref(3), 1), 1, (use(0), *fill(1), use(1)))
    assert estimate(*fill(0), kept_for_next_trip) == TEMPORARIES + 80
    assert estimate(*fill(0), *fill(1), use(0), use(1), max_registers=64) == 64


def fused(*body):
    done = fuse(body, {}, itertools.count(100).__next__)
    return [type(s) if isinstance(s, Op) else s.needs for s in done if not isinstance(s, Assign)]


def test_loads_start_early_but_not_before_the_load_that_gives_their_address():
    def gather(var):
        index = Assign(0, Ref(var), Apply("read", (4 * var, 4), "global"))
        return Load(0, 4, (4 * var,)), index, Load(0, 16, (Ref(var),))

    assert fused(*gather(0), *gather(1)) == [Load, ("global",), Load]


def test_a_load_that_may_alias_stays_behind_a_store():
    load, store = Load(0, 4, (0,)), Store(0, 4, (0,), space="global")
    assert fused(load, store, load, store) == [Load, Store]
    assert fused(load, store, replace(load, may_alias=True), store) == [Load, Store] * 2


def test_neighbouring_shared_loads_are_joined_across_lines():
    sites = {line: Site("kernel.py", line) for line in (1, 2, 3)}
    offsets = {1: 32, 2: 36, 3: 48}
    body = [Load(n, 4, (apply("add", Ref(0), offsets[n]),), space="shared") for n in sites]
    done = fuse(tuple(body), sites, itertools.count(100).__next__)
    assert [(s.site, len(s.addresses)) for s in done if isinstance(s, Op)] == [(1, 2), (3, 1)]


def test_two_equal_launches_have_the_rate_and_the_breakdown_of_one(tmp_path):
    kernel = more_samples.warp_level()
    alike = {"l2_dirty_share": 0}  # so that the second launch is no warmer
    one = warpsight.simulate(kernel, settings=alike)
    on_other_tensors = Launch(kernel, allocations={name: i for i, name in enumerate(one.tensors)})
    two = warpsight.simulate(Launch(kernel, then=[on_other_tensors]), settings=alike)
    two.save(tmp_path / "two.run")
    for run in (two, warpsight.load(tmp_path / "two.run")):
        assert (run.flops, run.tflops) == (2 * one.flops, pytest.approx(one.tflops))
        for key in ("breakdown", "roofline"):
            assert run.summary()[key] == one.summary()[key]


@pytest.mark.parametrize("value", [2**31, -(2**31) - 1])
def test_an_integer_that_does_not_fit_its_type_is_refused(value):
    with pytest.raises(InputError, match=rf"lengths has the value {value:,}.*int32"):
        warpsight.simulate(samples.ragged, lengths=np.array([1, value, 2]))
    with pytest.raises(InputError, match=rf"n has the value {value:,}.*int32"):
        warpsight.simulate(samples.bounded, n=value)


def test_cta_sum_is_shuffles_and_two_barriers_and_has_no_race():
    run = warpsight.check(more_samples.normalising)
    first_warp = run.spans["action"][run.spans["warp"] == 0].tolist()
    assert run.findings == []
    assert [first_warp.count(a) for a in (Action.BARRIER_WAIT, Action.SHARED_STORE)] == [2, 2]
