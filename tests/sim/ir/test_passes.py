"""Counting, placing and fusing, on statements written by hand."""

import itertools

from warpsight.sim.ir.expr import Apply, Data, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import MbarrierArrive, MbarrierWait, Op, Tcgen05Mma, Tcgen05St
from warpsight.sim.ir.passes.costing import add_work
from warpsight.sim.ir.passes.fusing import fuse
from warpsight.sim.ir.passes.taint import drop_data
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.program import Assign, For, Work, walk


def passes(*body):
    counted = drop_data(add_work(unroll(body, {}), {}), {}, {}, [], []).body
    return list(walk(fuse(counted, {}, itertools.count(100).__next__)))


def outline(statements):
    kept = (s for s in statements if isinstance(s, Op | Work))
    return [type(s) if isinstance(s, Op) else (s.special, s.fma) for s in kept]


LOADED = [Assign(0, Ref(0, i), Data("result", unit="tmem")) for i in range(4)]


def exponential(i):
    return Assign(0, Ref(1, i), Data("ex2", (Ref(0, i),), "special"))


def test_arithmetic_sinks_to_the_operation_that_needs_it():
    stores = [Tcgen05St(0, 32, 1, (0,), values=(Ref(1, i),)) for i in (0, 3)]
    arrive, wait = MbarrierArrive(0, 0, 1, 0), MbarrierWait(0, 0, 0)
    result = passes(*LOADED, *map(exponential, range(4)), stores[0], arrive, stores[1], wait)
    assert outline(result) == [
        *((1, 0), Tcgen05St, MbarrierArrive),
        *((1, 0), Tcgen05St, (2, 0), MbarrierWait),
    ]
    assert not any(isinstance(s, Assign) for s in result)


def test_equal_expressions_count_once_and_moves_are_free():
    doubled = Data("add", (Ref(0, 0), Ref(0, 0)), "fma")
    squared = Data("mul", (Ref(0, 0), Ref(0, 0)), "fma")
    moves = [Assign(0, Ref(2), doubled), Assign(0, Ref(3), doubled), Assign(0, Ref(4), Ref(3))]
    assert outline(passes(*LOADED, *moves, Assign(0, Ref(5), squared))) == [(0, 2)]


def test_what_a_loop_does_not_change_is_not_counted_in_it():
    steady = apply("mul", Apply("warp"), 3, unit="alu")
    moving = apply("mul", steady, Ref(0), unit="alu")
    loop = For(0, 0, 0, 1000, 1, (MbarrierWait(0, moving, 0),))
    assert [s.alu for s in passes(loop) if isinstance(s, Work)] == [1]


def test_a_short_loop_of_arithmetic_unrolls_and_its_chain_is_measured():
    add = Assign(0, Ref(2), Data("add", (Ref(2), Ref(0, Ref(9))), "fma"))
    (work,) = passes(*LOADED, For(0, 9, 0, 4, 1, (add,)))
    assert (work.fma, work.depth, work.needs) == (4, 4, ("tmem",))


def test_fused_mmas_keep_the_operands_that_each_had_at_its_turn():
    def step(a):
        mma = Tcgen05Mma(0, 1, 16, False, 1, 1, (Ref(0),), (7,), (1,))
        return Assign(0, Ref(0), apply("add", Apply("warp"), a)), mma

    *assignments, fused = passes(*step(2), *step(4))
    values = {}
    for s in assignments:
        values[s.target] = values.get(s.value, s.value)
    assert [values[a].args[1] for a in fused.a] == [2, 4]
