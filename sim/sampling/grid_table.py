"""The table of which SM did each block's work and when, for the whole grid."""

import math

import numpy as np

from warpsight.sim.engine.context import blocks_of_clusters
from warpsight.sim.hardware.cta import Cluster
from warpsight.sim.hardware.cta_scheduler import Assignment
from warpsight.sim.hardware.machine import Machine
from warpsight.sim.run import Run
from warpsight.sim.sampling.prepass import Prepass
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.tables import COLUMNS, NONE, Table


def grid_table(
    machine: Machine, run: Run, prepass: Prepass | None, schedule: Schedule | None
) -> Table:
    """Simulated where it was, and else as planned. Blocks that never started are left out."""
    program = machine.program
    blocks, size = math.prod(program.grid), program.cluster_size
    table = np.full(blocks, NONE, COLUMNS["blocks"])
    table["block"] = np.arange(blocks)
    members = blocks_of_clusters(program)
    if prepass:
        table["flops"] = prepass.flops
        for position, column in enumerate(("map", "c0", "c1", "c2", "c3", "c4")):
            table[column] = prepass.first_tile[:, position]
    if schedule:
        table["sm"][members] = schedule.group[:, None] * size + np.arange(size)
        table["start"][members], table["end"][members] = (
            schedule.start[:, None],
            schedule.end[:, None],
        )

    by_worker: dict[Cluster, list[Assignment]] = {}
    for assignment in machine.cta_scheduler.assignments:
        by_worker.setdefault(assignment.worker, []).append(assignment)
    for worker, assignments in by_worker.items():
        rows = [cta.row for cta in worker.ctas]
        # Tiles taken through CLC overlap in a pipeline, so share the time out by their work.
        indices = [assignment.index for assignment in assignments]
        weights = prepass.math[indices] + 1 if prepass else np.ones(len(indices))
        start, end = run.ctas["start"][rows].min(), run.ctas["end"][rows].max()
        if schedule and machine.over_budget and worker in machine.cta_scheduler.running:
            end = max(end, schedule.end[indices].max())  # it was not followed to its end
        edges = start + (end - start) * np.append(0, np.cumsum(weights)) / weights.sum()
        done = members[indices]
        table["cta"][done], table["sm"][done] = rows, run.ctas["sm"][rows]
        table["start"][done], table["end"][done] = edges[:-1, None], edges[1:, None].round()
    return table[table["sm"] != NONE]
