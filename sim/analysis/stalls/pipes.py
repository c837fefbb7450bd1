"""How full the pipes between HBM and an SM are while a load is in flight.

If a pipe needs most of the time to carry the loads that have been landing, its bandwidth
sets the pace, and more loads in flight would only queue. If not, the wait is for latency.
"""

import numpy as np

from warpsight.sim.gpu import GpuFile
from warpsight.sim.run import Run, Traffic
from warpsight.sim.tables import Action, Table

PIPES = ("the SM's own port", "L2", "HBM")
SATURATED = 0.75  # with a pipe this busy, less latency could gain a quarter at most
WINDOW = 4  # times a load's latency: enough to average out the bursts of a shallow ring


def bytes_a_cycle(gpu: GpuFile, bandwidth: str) -> float:
    return gpu[bandwidth] * 1e6 / gpu["clock_max"]  # from TB/s and MHz


def finishing_times(run: Run) -> Table:
    """When each SM finished its last block, by its number."""
    ends = np.zeros(run.blocks["sm"].max() + 1, np.int64)
    np.maximum.at(ends, run.blocks["sm"], run.blocks["end"])
    return ends


def queued_up(run: Run, loads: Table) -> Table:
    """Whether bandwidth held these loads back: a pipe was full, a burst doubled their time, or
    they queued at the SM's port for several times as long as a miss takes."""
    assert run.gpu
    alone = max(run.gpu["hbm_latency"] + run.gpu["hbm_spread"], run.gpu["l2_latency"])
    issue, free, end = (run.ops[column][loads] for column in ("issue", "free", "end"))
    in_burst, at_port = end - free > 2 * alone, free - issue > WINDOW * alone
    return in_burst | at_port | (pipe_loads(run, loads).max(axis=0) >= SATURATED)


def pipe_loads(run: Run, asked: Table) -> Table:
    """For each of PIPES and each load in `asked`, how busy the pipe was until it landed."""
    loads = run.ops[np.isin(run.ops["action"], (Action.TMA_LOAD, Action.GLOBAL_LOAD))]
    if not (len(asked) and len(loads) and run.gpu):
        return np.zeros((len(PIPES), len(asked)))
    lap = loads["end"].max() + 1  # the SMs lie end to end on one axis of time
    landed = loads["sm"] * lap + loads["end"]
    order = np.argsort(landed, kind="stable")
    sm, issue, end = (run.ops[column][asked] for column in ("sm", "issue", "end"))
    opens = np.maximum(end - WINDOW * (end - issue), 0)
    first = np.searchsorted(landed[order], sm * lap + opens)
    last = np.searchsorted(landed[order], sm * lap + end, "right") - 1

    # Every SM that is still at work is taken to draw on L2 and HBM whenever this one does.
    ends, followed = np.sort(finishing_times(run)), len(np.unique(run.ctas["sm"]))
    at_work = len(ends) - np.searchsorted(ends, loads["issue"])

    simulated = min(run.ctas["end"].max() / max(ends[-1], 1), 1)  # a long run is cut short

    def shared_out(whole_grid: int, sizes: Table) -> Table:
        weights = sizes * at_work
        return weights * (whole_grid * simulated * followed / max(weights.sum(), 1))

    grid = run.traffic or Traffic(0, 0, 0)
    through_hbm = grid.from_hbm + grid.stored  # loads queue behind what is written back
    cycles_held = np.stack([
        loads["free"] - loads["start"],
        shared_out(grid.loaded, loads["bytes"]) / bytes_a_cycle(run.gpu, "l2_bandwidth"),
        shared_out(through_hbm, loads["missed"]) / bytes_a_cycle(run.gpu, "hbm_bandwidth"),
    ])  # fmt: skip
    so_far = np.cumsum(cycles_held[:, order], axis=1)
    # Loads that land together have had their whole flight in which to pass L2 and HBM.
    landing = loads["end"][order[first]]
    since = np.stack([landing, *[np.minimum(landing, issue)] * 2])
    return (so_far[:, last] - so_far[:, first]) / np.maximum(end - since, 1)
