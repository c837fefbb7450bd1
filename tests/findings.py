"""Checking Programs that are written by hand."""

from tests.programs import THREAD, op, program, round_gpu, shared
from warpsight.sim.check import check_program
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    BarSync,
    ClusterArrive,
    ClusterWait,
    Fence,
    MbarrierArrive,
    MbarrierWait,
)
from warpsight.sim.launch import Tensor

GPU, HOPPER = round_gpu(), round_gpu("h100")
SYNC = op(BarSync, 0, 0)
CLUSTER_SYNC = op(ClusterArrive), op(ClusterWait)
INIT_FENCE = op(Fence, spelling="fence.mbarrier_init.release.cluster")
OPEN = {"A": Tensor((), "float16")}  # of open size, so that no scenario has to fill it
PAIR = {"ctas": 2, "cluster": 2}
FIRST, SECOND = 1 << 40, 2 << 40  # where tensors start


def check(*body, gpu=GPU, full=False, **fields):
    return check_program(program(*body, **{"tensors": OPEN} | fields), gpu, full=full)


def found(*body, but=(), **fields):
    """`but` has the codes that a scenario makes no effort to avoid."""
    findings = check(*body, **fields).findings
    return [(f.severity, f.code, f.line) for f in findings if f.code not in but]


def each_thread(base, stride):
    return apply("add", base, apply("mul", THREAD, stride))


def arrive(barrier, line=1, size=0, spelling=""):
    return op(MbarrierArrive, shared(barrier), 1, size, line=line, spelling=spelling)


def wait(barrier, parity, line=1):
    return op(MbarrierWait, shared(barrier), parity, line=line)
