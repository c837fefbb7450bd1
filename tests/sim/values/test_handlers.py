from warpsight.sim.ir import ops
from warpsight.sim.values.execution import HANDLERS, NO_EFFECT


def test_every_operation_has_a_rule_for_its_values():
    only_for_timing = {kind for kind in ops.DECLARED if issubclass(kind, ops.Annotation)}
    assert set(ops.DECLARED) - {*HANDLERS, *NO_EFFECT} == only_for_timing - {ops.TensorMapCopied}
