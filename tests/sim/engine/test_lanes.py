"""Warps compute what 32 separate threads would."""

import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.programs import THREAD, log, op, play, program, round_gpu, when
from warpsight.sim.engine.codegen import compile_block
from warpsight.sim.engine.context import Context, never
from warpsight.sim.engine.divergence import Divergence
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.lanes import active, each_lane, from_lanes
from warpsight.sim.ir.expr import DATA, Apply, Ref
from warpsight.sim.ir.operators import INFIX, apply
from warpsight.sim.ir.ops import Hint, NanoSleep, Op
from warpsight.sim.ir.program import Assign, For, If, Jump, While
from warpsight.sim.simulation import simulate_program

values = st.one_of(
    st.integers(1, 40).map(lambda value: [value] * 32),
    st.lists(st.integers(1, 40), min_size=32, max_size=32),
)


@given(st.sampled_from(sorted(INFIX)), values, values)
def test_operators_work_lane_by_lane(name, a, b):
    function = getattr(operator, name)
    assert each_lane(function(from_lanes(a), from_lanes(b))) == list(map(function, a, b))


def test_lanes_that_agree_become_a_plain_integer():
    assert (from_lanes(range(32)) + 64) // 32 == 2


def expressions():
    leaves = st.sampled_from([THREAD, Ref(0), Ref(1), Ref(2), 0, 1, 2, 5])
    names = st.sampled_from(["add", "sub", "xor", "and_", "lt", "eq", "min"])
    return st.recursive(leaves, lambda e: st.builds(apply, names, e, e), max_leaves=4)


def blocks(depth, in_loop=False):
    jumps = ["return", "break", "continue"] if in_loop else ["return"]
    kinds = [
        st.builds(Assign, st.just(0), st.sampled_from([Ref(0), Ref(1)]), expressions()),
        expressions().map(lambda e: NanoSleep(0, e)),
    ]
    if depth:
        inner = blocks(depth - 1, in_loop)
        jump = st.sampled_from(jumps).map(lambda kind: (Jump(0, kind),))
        kinds.append(st.builds(If, st.just(0), expressions(), inner | jump, inner))
        if not in_loop:
            stops = expressions().map(lambda e: apply("and_", e, 3))
            loop = st.builds(lambda n, b: For(0, 2, 0, n, 1, b), stops, blocks(depth - 1, True))
            # A loop's variable does not outlive it.
            kinds.append(loop.map(lambda s: If(0, 1, (s, Assign(0, Ref(2), 0)))))
    return st.lists(st.one_of(kinds), min_size=1, max_size=3).map(tuple)


def value_in_thread(expr, state):
    if isinstance(expr, int):
        return expr
    if isinstance(expr, Ref) or expr == THREAD:
        return state[expr]
    return apply(expr.op, *(value_in_thread(arg, state) for arg in expr.args))


def run_thread(block, state, shown):
    """Returns the kind of jump that left the block, if any."""
    for s in block:
        if isinstance(s, Assign):
            state[s.target] = value_in_thread(s.value, state)
        elif isinstance(s, Op):
            shown.append(value_in_thread(s.nanoseconds, state))
        elif isinstance(s, Jump):
            return s.kind
        elif isinstance(s, If):
            side = s.then if value_in_thread(s.condition, state) else s.otherwise
            if jump := run_thread(side, state, shown):
                return jump
        else:
            for index in range(value_in_thread(s.stop, state)):
                state[Ref(2)] = index
                jump = run_thread(s.body, state, shown)
                if jump == "return":
                    return jump
                if jump == "break":
                    break
    return None


@given(blocks(3), st.sampled_from([0, Ref(0), apply("add", Ref(0), Ref(1))]))
def test_a_warp_shows_what_its_threads_would(body, read_last):
    body += (NanoSleep(0, read_last),)
    expected = [[] for _ in range(32)]
    for lane, shown in enumerate(expected):
        run_thread(body, {THREAD: lane, Ref(0): 0, Ref(1): 0, Ref(2): 0}, shown)
    seen = [[] for _ in range(32)]
    handlers = Handlers()
    handlers.of(NanoSleep)(lambda warp, nanoseconds: None)
    code = compile_block(body, {}, handlers)
    for _, _, lanes, (value,) in code(Context(program(), 0, 0, 0, never)):
        for lane in active(lanes):
            seen[lane].append(value)
    assert seen == expected


def test_elect_picks_the_first_active_lane():
    run = play(when(apply("ge", THREAD, 4), when(Apply("elect"), op(Hint))))
    assert run.spans["lanes"].tolist() == [1 << 4]


@pytest.mark.parametrize("side", ["then", "otherwise"])
@pytest.mark.parametrize("is_read_later", [False, True])
def test_a_counter_stays_a_plain_integer_while_only_the_elected_lane_needs_it(side, is_read_later):
    step = If(0, apply("lt", THREAD, 8), (Assign(0, Ref(0), apply("add", Ref(0), 1)),))
    counting = (For(0, 1, 0, 3, 1, (step, NanoSleep(0, Ref(0)))),)
    elected = If(0, Apply("elect"), **{"then": (), side: counting})
    other_role = (NanoSleep(0, Ref(0)),)
    body = (If(0, Apply("warp"), other_role, (elected,)), *other_role * is_read_later)
    assert Divergence(body).varies(Ref(0)) == (is_read_later or side == "otherwise")


def test_a_condition_on_tensor_data_is_false_unless_the_caller_decides():
    body = For(0, 0, 0, 3, 1, (If(9, DATA, (op(NanoSleep, 100),)),))
    run = play(body)
    assert [span[0] for span in log(run)] == ["BRANCH_SKIPPED"] * 3
    assert "taken as false" in run.notes[-1]

    asked = []

    def second_time(*where):
        asked.append(where)
        return where[-1] == 1

    assert simulate_program(program(body), round_gpu(), branches=second_time).cycles == 103
    assert asked == [(0, 0, 9, occurrence) for occurrence in range(3)]


@pytest.mark.parametrize("inside", [(), (op(Hint),)])
def test_an_endless_loop_stops_and_names_its_line(inside):
    (finding,) = play(While(12, (), 1, inside)).findings
    assert (finding.kind, finding.line) == ("deadlock", 12)


def test_a_division_by_zero_names_its_line():
    (finding,) = play(op(NanoSleep, apply("floordiv", 1, Apply("warp")), line=3)).findings
    assert (finding.kind, finding.line) == ("bounds", 3)
