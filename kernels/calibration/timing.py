"""Reading the SM's clock, and the few other things that most of the microbenchmarks do."""

from typing import Any, no_type_check

from tvm.script import tirx as T

from warpsight.kernels.calibration.runner.layout import MAX_SMS


def clock() -> Any:
    """The low 32 bits of the SM's cycle counter. Differences are right even when it wraps."""
    return T.Cast("uint32", T.cuda.mov_sreg(32, "clock"))


@T.inline
@no_type_check
def pause(cycles):
    began: T.uint32 = clock()
    waited: T.uint32 = T.uint32(0)
    while waited < T.Cast("uint32", cycles):
        waited = clock() - began


@T.inline
def publish_barriers() -> None:
    """Let TMA, the tensor core and the cluster see the barriers that were just set up."""
    T.ptx.fence.mbarrier_init.release.cluster()
    T.ptx.fence.proxy.async_.shared__cta()


@T.inline
@no_type_check
def keep(value, clocks):
    """Use a result, so that the work behind it is not optimised away. It never stores."""
    packed = T.alloc_local((1,), "uint32")
    T.ptx["cvt.rn.f16x2.f32"](packed[0], value, value)  # unlike C, PTX stays behind a wait
    if packed[0] == T.uint32(0x12345678):
        clocks[MAX_SMS - 1, 0] = T.uint32(0)
