"""The figures of a whole grid, from the SMs that were simulated and the prepasses' counts."""

import numpy as np

from warpsight.sim.hardware import clock
from warpsight.sim.hardware.machine import Machine
from warpsight.sim.run import Run, Traffic
from warpsight.sim.sampling.prepass import Prepass
from warpsight.sim.sampling.weights import Weights
from warpsight.sim.tables import Action


def add_totals(
    run: Run, machine: Machine, cycles: float, prepass: Prepass | None, weights: Weights | None
) -> None:
    gpu = machine.gpu
    run.cycles = max(round(cycles), 1)
    share = machine.end / run.cycles if machine.over_budget else 1.0
    if machine.over_budget:
        run.notes.append(
            f"A long run: its first {machine.end:,} cycles ({share:.0%}) are simulated, and are "
            "all that the timeline and the waits show. The rest is taken to go at the same pace."
        )
    run.flops = int(prepass.flops.sum() if prepass else run.ops["flops"].sum())
    work = (
        float(prepass.math.sum()) if prepass else machine.clock.tensor_cycles * gpu["tensor_rate"]
    )
    run.tensor_utilization = work / (gpu["tensor_rate"] * gpu["sm_count"] * run.cycles)
    bf16, l2_load = clock.uses_bf16(machine.program), machine.memory.l2.busy / max(machine.end, 1)
    run.clock_mhz = clock.clock_mhz(gpu, run.tensor_utilization, bf16, min(l2_load, 1))
    run.time_us = clock.time_us(gpu, run.cycles, run.clock_mhz)
    run.cuda_core_flops = round(weights.flops.sum()) if weights else None
    run.traffic = _traffic(run, machine, prepass, weights, share)


def _traffic(
    run: Run, machine: Machine, prepass: Prepass | None, weights: Weights | None, share: float
) -> Traffic:
    """TMA's bytes are counted where they can be. Others are scaled up from the simulated SMs'."""
    scheduler, memory = machine.cta_scheduler, machine.memory
    own = [*(each.index for each in scheduler.assignments), *scheduler.unstarted]

    def scale(*measures: np.ndarray | None) -> float:
        """By the first of these measures of each cluster's work that the simulated ones have."""
        known = (each for each in measures if each is not None and each[own].any())
        measure = next(known, np.ones(machine.program.clusters))
        return float(measure.sum() / measure[own].sum() / share)

    def moved(action: Action) -> int:
        return int(run.ops["bytes"][run.ops["action"] == action].sum())

    mmas = prepass.math if prepass else None
    is_whole = len(own) == machine.program.clusters and share == 1
    tiles = prepass.tma_bytes if prepass else moved(Action.TMA_LOAD)
    loaded = tiles * memory.merged + memory.line_bytes * scale(
        weights.loaded if weights else None, mmas
    )
    stored = moved(Action.GLOBAL_STORE) * scale(weights.stored if weights else None, mmas)
    if weights and not is_whole:
        stored += weights.tma_stored.sum()
    else:
        stored += moved(Action.TMA_STORE) * scale(mmas)
    return Traffic(round(loaded), round(stored), round(memory.hbm_bytes))
