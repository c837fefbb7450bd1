"""Counting, placing and fusing, on statements written by hand."""

import itertools

from warpsight.sim.ir.casts import data
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.passes.costing import add_work
from warpsight.sim.ir.passes.fusing import fuse
from warpsight.sim.ir.passes.taint import drop_data
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.program import Apply, Assign, For, Op, Ref, Work, walk


def passes(*body):
    counted = drop_data(add_work(unroll(body, {}), {}), {}, {}, [], []).body
    return list(walk(fuse(counted, {}, itertools.count(100).__next__)))


def outline(statements):
    kept = (s for s in statements if isinstance(s, Op | Work))
    return [s.name if isinstance(s, Op) else (s.special, s.fma) for s in kept]


LOADED = [Assign(0, Ref(0, i), data(unit="tmem")) for i in range(4)]


def exponential(i):
    return Assign(0, Ref(1, i), data(Ref(0, i), unit="special", what="ex2"))


def test_arithmetic_sinks_to_the_operation_that_needs_it():
    stores = [Op(0, "tmem_store", (32, 1, 0), (Ref(1, i),)) for i in (0, 3)]
    arrive, wait = Op(0, "mbarrier_arrive", (0, 1, 0)), Op(0, "mbarrier_wait", (0, 0))
    result = passes(*LOADED, *map(exponential, range(4)), stores[0], arrive, stores[1], wait)
    assert outline(result) == [
        *((1, 0), "tmem_store", "mbarrier_arrive"),
        *((1, 0), "tmem_store", (2, 0), "mbarrier_wait"),
    ]
    assert not any(isinstance(s, Assign) for s in result)


def test_equal_expressions_count_once_and_moves_are_free():
    doubled = data(Ref(0, 0), Ref(0, 0), unit="fma", what="add")
    squared = data(Ref(0, 0), Ref(0, 0), unit="fma", what="mul")
    moves = [Assign(0, Ref(2), doubled), Assign(0, Ref(3), doubled), Assign(0, Ref(4), Ref(3))]
    assert outline(passes(*LOADED, *moves, Assign(0, Ref(5), squared))) == [(0, 2)]


def test_what_a_loop_does_not_change_is_not_counted_in_it():
    steady = apply("mul", Apply("warp"), 3, unit="alu")
    moving = apply("mul", steady, Ref(0), unit="alu")
    loop = For(0, 0, 0, 1000, 1, (Op(0, "mbarrier_wait", (moving, 0)),))
    assert [s.alu for s in passes(loop) if isinstance(s, Work)] == [1]


def test_a_short_loop_of_arithmetic_unrolls_and_its_chain_is_measured():
    add = Assign(0, Ref(2), data(Ref(2), Ref(0, Ref(9)), unit="fma", what="add"))
    (work,) = passes(*LOADED, For(0, 9, 0, 4, 1, (add,)))
    assert (work.fma, work.depth, work.needs) == (4, 4, ("tmem",))


def test_fused_mmas_keep_the_operands_that_each_had_at_its_turn():
    def step(a):
        return Assign(0, Ref(0), apply("add", Apply("warp"), a)), Op(
            0, "mma", (*[1] * 5, Ref(0), 7, 1)
        )

    *assignments, fused = passes(*step(2), *step(4))
    values = {}
    for s in assignments:
        values[s.target] = values.get(s.value, s.value)
    assert [values[a].args[1] for a in fused.args[5::3]] == [2, 4]
