"""The fa4 that the page and the video on online softmax both run."""

from warpsight.jobs.build import Progress, build
from warpsight.jobs.lookup import look_up
from warpsight.jobs.prepare import DEFAULT_GPU
from warpsight.sim.gpu import load_gpu
from warpsight.sim.teaching.fa4_values import Fa4
from warpsight.sim.teaching.softmax import BLOCK

BLOCKS = 16


def prepare_fa4(progress: Progress | None = None) -> Fa4:
    """It has one head, so that its values take about a second."""
    request = look_up("fa4", {"seq_len": BLOCKS * BLOCK, "heads": 1})
    gpu = load_gpu(request.gpu or DEFAULT_GPU)
    decoded = build(request.target, request.params, gpu.arch, progress, decoded=True)
    return Fa4(decoded, gpu, request.params)
