"""Faster GPUs that test a verdict: what gains most should be what the verdict blames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from warpsight.sim.analysis.stalls.diagnosis import FIXED_COSTS, MIXED
from warpsight.sim.analysis.wording import figure
from warpsight.sim.run import Run

WORTH_TESTING = 0.05  # the share of the time from which a loss gets a change of its own
AS_GOOD = 0.9  # of the best gain
NOISE = 0.005


@dataclass(frozen=True)
class Hardware:
    name: str
    losses: tuple[str, ...]  # that it is meant to shorten
    doubled: str = ""  # the GPU's parameters
    halved: str = ""
    is_always_tried: bool = True

    def settings(self, run: Run) -> dict[str, float]:
        assert run.gpu
        factors = dict.fromkeys(self.doubled.split(), 2.0) | dict.fromkeys(self.halved.split(), 0.5)
        return {n: run.gpu[n] * factor for n, factor in factors.items() if n in run.gpu.parameters}


_LOADS = "load bandwidth", "uncoalesced accesses"
TENSOR_RATE = Hardware("tensor rate × 2", ("tensor core",), "tensor_rate mma_sync_rate")
SHARED_RATE = Hardware(
    "shared-memory rate × 2", ("shared memory", "narrow MMAs", _LOADS[1]), "shared_rate"
)
L1_RATE = Hardware("L1 rate × 2", _LOADS, "shared_rate")  # the two are one memory
LAUNCH_COST = Hardware(
    "launch cost ÷ 2",
    (FIXED_COSTS,),
    halved="launch_overhead cold_start cta_dispatch tmem_cold_start cta_replacement "
    "tmem_cta_replacement tma_map_miss",
    is_always_tried=False,
)
HARDWARE = (
    Hardware(
        "load latency ÷ 2",
        ("load latency",),
        halved="l2_latency tma_overhead hbm_latency hbm_spread hbm_write_delay",
    ),
    Hardware("load bandwidth × 2", _LOADS, "tma_rate l2_bandwidth hbm_bandwidth"),
    Hardware("HBM bandwidth × 2", _LOADS, "hbm_bandwidth"),
    SHARED_RATE,
    L1_RATE,
    Hardware("ex2 rate × 2", ("arithmetic",), "ex2_rate"),
    TENSOR_RATE,
    Hardware(
        "arithmetic rate × 2",
        ("arithmetic", "epilogue"),
        "alu_rate fma_rate convert_rate ex2_rate shuffle_rate tmem_load_rate tmem_store_rate",
        "arithmetic_latency ex2_latency shuffle_latency",
        is_always_tried=False,
    ),
    Hardware(
        "store bandwidth × 2",
        ("epilogue", _LOADS[1]),
        "store_rate l2_store_bandwidth hbm_bandwidth",
        is_always_tried=False,
    ),
    Hardware(
        "hand-over time ÷ 2",
        ("issue overhead",),
        halved="instruction_issue tma_issue mma_issue mma_latency mma_pair_latency proxy_fence "
        "mbarrier_arrive mbarrier_test mbarrier_wake named_barrier_latency remote_latency",
        is_always_tried=False,
    ),
    LAUNCH_COST,
)
Losses = Mapping[str, float]  # a launch's µs, by what they go to


def changes_for(run: Run, losses: Losses) -> list[Hardware]:
    least = WORTH_TESTING * sum(losses.values())
    left_out = [L1_RATE if run.shared_bytes else SHARED_RATE, *[TENSOR_RATE] * (not run.flops)]
    return [
        change
        for change in HARDWARE
        if change.is_always_tried or any(losses.get(loss, 0) >= least for loss in change.losses)
        if change not in left_out
    ]


def likeliest(changes: Sequence[Hardware], losses: Losses, count: int) -> list[Hardware]:
    """Those that are meant for the largest losses, in their own order."""
    ranked = sorted(changes, key=lambda change: -max(losses.get(n, 0) for n in change.losses))
    return [change for change in changes if change in ranked[:count]]


def steady_clock(run: Run) -> dict[str, float]:
    """The clock follows the tensor cores' utilisation, which a higher rate would halve at no
    saving of power. So that rate is judged with the clock held, against a run with it held too."""
    assert run.gpu and run.clock_mhz
    loss = max(run.gpu["clock_max"] / run.clock_mhz - 1, 0)
    return {"clock_droop": 0, "clock_droop_l2": 0, "clock_step": loss}


class Result(NamedTuple):
    change: Hardware
    speedup: float
    losses: Losses


def agreement(bottleneck: str, before: Losses, results: Sequence[Result]) -> tuple[bool, str]:
    """Whether the change that gains most is one meant for the bottleneck, and if not, why not."""
    best = max(results, key=lambda result: result.speedup)
    meant = [result for result in results if bottleneck in result.change.losses]
    own = max(meant, key=lambda result: result.speedup, default=None)
    if best.speedup < 1 + NOISE:
        return False, "No one change to the hardware helps, so several limits are about equal."
    if own and own.speedup - 1 >= AS_GOOD * (best.speedup - 1):
        rank = "the most" if own is best else "about as much as any"
        return True, f"The hardware agrees with the verdict: {_gain(own)}, {rank}."
    most = f"Of the changes to the hardware, {_gain(best)}, the most."
    if bottleneck == MIXED:
        return False, f"{most} The verdict names no bottleneck. {_saving(best, before)}"
    if best.change is LAUNCH_COST:
        why = "Launching the grid lies outside the cycles that the verdict divides up."
        return False, f"{most} {why} {_saving(best, before)}"
    if not own:
        why = "No faster hardware gives idle SMs work, so this shows what slows the busy ones."
        return False, f"{most} {why}"
    return False, (
        f"{most} {_saving(best, before)} The verdict blames {_noun(bottleneck)}, "
        f"but {_gain(own, 'only ')}. {_shortfall(own, bottleneck, before)}"
    )


def _gain(result: Result, only: str = "") -> str:
    return f'"{result.change.name}" gains {only}{result.speedup:.2f}×'


def _noun(loss: str) -> str:
    return {"tensor core": "tensor-core work", "epilogue": "writing the output"}.get(loss, loss)


def _saved(result: Result, before: Losses) -> dict[str, float]:
    return {loss: time - result.losses.get(loss, 0) for loss, time in before.items()}


def _saving(result: Result, before: Losses) -> str:
    saved = _saved(result, before)
    loss = max(saved, key=saved.__getitem__)
    whole = f"the {figure(before[loss])} µs that go to {_noun(loss)}"
    return f"It saves {figure(saved[loss])} of {whole}."


def _shortfall(result: Result, bottleneck: str, before: Losses) -> str:
    """Either another limit takes over, or the change reaches only a part of the loss."""
    saved = _saved(result, before)
    grown = min(saved, key=saved.__getitem__)
    own, whole = max(saved[bottleneck], 0), figure(before[bottleneck])
    if grown != bottleneck and -saved[grown] >= own / 4 > 0:
        return (
            f"That saves {figure(own)} of its {whole} µs, and then another limit takes over: "
            f"the time for {_noun(grown)} grows by {figure(-saved[grown])} µs."
        )
    return (
        f"That saves {figure(own)} of its {whole} µs. The rest of that time depends on other "
        "parts of the GPU."
    )
