"""Fences, and the other instructions that take little more than an issue slot."""

from warpsight.sim.ir.ops.op import Detail, Integer, Op


class Fence(Op, frozen=True):
    private = spins = True


class FenceProxy(Op, frozen=True):
    """Orders a thread's own accesses with those of the async proxy: TMA and the tensor core."""

    private = True


class Tcgen05FenceBefore(Op, frozen=True):
    private = True


class Tcgen05FenceAfter(Op, frozen=True):
    private = True


class WgmmaFence(Op, frozen=True):
    private = True
    aligned = "warpgroup"


class SetMaxNReg(Op, frozen=True):
    registers: Integer

    aligned = "warpgroup"


class NanoSleep(Op, frozen=True):
    nanoseconds: Integer

    spins = True


class WarpSync(Op, frozen=True):
    private = spins = True


class Assert(Op, frozen=True):
    """Traps unless its condition holds."""

    condition: Detail = 0

    private = spins = True


class Hint(Op, frozen=True):
    """It changes nothing that the model follows: a prefetch of lines, griddepcontrol, printf."""

    private = spins = True
