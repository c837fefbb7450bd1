"""Simulating the SM that runs one chosen block, which a sample of the SMs may leave out."""

import numpy as np

from warpsight.jobs.prepare import Job
from warpsight.jobs.replay import schedule_like
from warpsight.sim.engine.context import blocks_of_clusters
from warpsight.sim.run import Run
from warpsight.sim.sampling.representatives import Placement
from warpsight.sim.simulation import simulate_program
from warpsight.sim.tables import NONE


def follow_block(job: Job, block: int) -> Run:
    """A Run with `block` in its timeline, unless a fault stops the kernel before it starts."""
    whole, members = job.simulate(), blocks_of_clusters(job.program)
    if is_followed(whole, block) or len(whole.blocks) != members.size or block not in members:
        return whole
    schedule = schedule_like(whole.blocks, whole.blocks, members, job)
    group = schedule.group[np.any(members == block, axis=1)][0]
    chosen = Placement(schedule, int(group))
    return simulate_program(job.first_launch, job.gpu, job.name, job.params, follow=chosen)


def is_followed(run: Run, block: int) -> bool:
    return bool(np.any(run.blocks["cta"][run.blocks["block"] == block] != NONE))
