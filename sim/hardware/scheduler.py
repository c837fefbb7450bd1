"""A warp scheduler: a quarter of an SM, whose warps share an issue slot and arithmetic pipes."""

import math
from typing import NamedTuple

from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.program import Work

# A Work this short with nothing to wait for is just added to its warp's time: were it an event
# of its own, every address calculation would be one.
SHORT_WORK = 24
LATENCIES = "arithmetic_latency", "ex2_latency", "shuffle_latency", "branch_latency"
PIPES = 5  # the issue slot, then the ALU, FMA, special and shuffle pipes


class Demand(NamedTuple):
    """What a Work asks of a scheduler."""

    pipes: tuple[tuple[int, int], ...]  # (pipe, cycles for which it is held)
    chain: int  # the cycles that its dependent instructions take, however idle the pipes are
    needs: tuple[str, ...]

    def times(self, trips: int) -> "Demand":
        pipes = tuple((pipe, cycles * trips) for pipe, cycles in self.pipes)
        return Demand(pipes, self.chain * trips, self.needs)


def price(gpu: GpuFile, work: Work, repeats: bool) -> Demand | int:
    """`repeats` says that it is the substance of a loop, so that even short work adds up."""
    issue = work.alu + work.fma + work.packed + work.convert + work.special
    held = (
        issue,
        32 * (work.alu / gpu["alu_rate"] + work.convert / gpu["convert_rate"]),
        32 * (work.fma + 2 * work.packed) / gpu["fma_rate"],
        32 * work.special / gpu["ex2_rate"],
        32 * work.shuffles / gpu["shuffle_rate"],
    )
    # The rates are a whole SM's, but each scheduler has its own share of every pipe.
    cycles = [issue, *(math.ceil(each * gpu["schedulers"]) for each in held[1:])]
    steps = (work.depth - sum(work.slow), *work.slow, work.branches)
    chain = sum(count * gpu.whole(latency) for count, latency in zip(steps, LATENCIES, strict=True))
    is_short = max(chain, *cycles) <= SHORT_WORK or not issue
    if is_short and not (work.needs or repeats):
        return max(chain, *cycles)
    return Demand(tuple((pipe, n) for pipe, n in enumerate(cycles) if n), chain, work.needs)


class Scheduler:
    def __init__(self) -> None:
        self.free_at = [0] * PIPES
        self.running: list[int] = []  # when each Work in progress ends

    def run(self, demand: Demand, now: int) -> int:
        """The cycle at which a Work that starts now ends.

        It queues behind the work that each pipe already has. But warps take turns, so each other
        warp can delay it by at most its own length.
        """
        self.running = others = [end for end in self.running if end > now]
        free_at, crowd, end = self.free_at, len(others), now + demand.chain
        for pipe, cycles in demand.pipes:
            done = now + cycles
            if crowd and (backlog := free_at[pipe] - now) > 0:
                free_at[pipe] = done + backlog
                done += backlog if backlog < cycles * crowd else cycles * crowd
            else:
                free_at[pipe] = done
            if done > end:
                end = done
        others.append(end)
        return end
