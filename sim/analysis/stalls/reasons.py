"""What kind of delay each step of a critical path is."""

from enum import IntEnum

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.stalls.accesses import fetches_in_vain, wasteful_lines
from warpsight.sim.analysis.stalls.critical_path import Paths, clusters_of_ctas, in_warp_order
from warpsight.sim.analysis.stalls.pipes import pipe_loads, queued_up
from warpsight.sim.analysis.time_use import warps_that
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Space, Table


class Reason(IntEnum):
    """Where an SM's time goes. The labels are keys of the JSON output."""

    TENSOR_CORE = 0
    NARROW_MMAS = 1  # the tensor core is held but below its peak: small tiles, or slow operands
    PROLOGUE = 2  # launching a CTA, and all that it does before its first MMA
    LOAD_LATENCY = 3
    LOAD_BANDWIDTH = 4
    SHARED_MEMORY = 5  # threads' own loads and stores
    ARITHMETIC = 6  # on the CUDA cores, with its trips to TMEM
    EPILOGUE = 7  # writing a tile out while more are to come
    ISSUE_OVERHEAD = 8  # issuing, fences, barriers' hand-overs, an MMA's latency
    DRAIN = 9  # after an SM's last MMA
    IDLE_SMS = 10  # no work left, or none at all
    UNCOALESCED = 11  # threads' own accesses, held up by the sectors that they touch in vain

    @property
    def label(self) -> str:
        words = self.name.lower().replace("_", " ").replace("sms", "SMs").replace("mma", "MMA")
        return words + " accesses" * (self == Reason.UNCOALESCED)

    @property
    def title(self) -> str:
        return _TITLES.get(self, self.label)


_TITLES = {
    Reason.TENSOR_CORE: "tensor-core work",
    Reason.NARROW_MMAS: "MMAs below peak rate",
    Reason.PROLOGUE: "launch and prologue",
    Reason.DRAIN: "last tile's drain",
    Reason.IDLE_SMS: "SMs with no work",
}


_BY_ACTION = np.full(max(Action) + 1, Reason.ISSUE_OVERHEAD)
_BY_ACTION[[Action.START_UP]] = Reason.PROLOGUE
_BY_ACTION[[Action.SHARED_LOAD, Action.SHARED_STORE]] = Reason.SHARED_MEMORY
_BY_ACTION[[Action.COMPUTE, Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED]] = Reason.ARITHMETIC
_BY_ACTION[Action.TMEM_LOAD : Action.TMEM_STORE_WAIT + 1] = Reason.ARITHMETIC
_OUTPUT = (Action.TMA_STORE, Action.STORE_WAIT, Action.GLOBAL_STORE)
_LOADS = (Action.TMA_LOAD, Action.GLOBAL_LOAD)


def reasons_of(run: Run, paths: Paths) -> Table:
    """A Reason for each step. Later rules overrule earlier ones."""
    action = follow(run.spans["action"], paths.span)
    reason = _BY_ACTION[action]
    # Only a shared-memory load leaves no operation for the arithmetic to name as it waits.
    waits = follow(run.spans["cause"], paths.span) > 0
    unnamed = waits & (action == Action.COMPUTE) & (follow(run.spans["op"], paths.span) == NONE)
    reason[unnamed] = Reason.SHARED_MEMORY
    # A warp that feeds a unit and never holds tensor data only computes addresses.
    feeds = warps_that(run, Action.MMA, Action.TMA_LOAD)
    feeds &= ~warps_that(run, Action.TMEM_LOAD, Action.MMA_WAIT, Action.GLOBAL_LOAD)
    reason[feeds[run.spans["warp"][paths.span]] & (action == Action.COMPUTE)] = (
        Reason.ISSUE_OVERHEAD
    )

    mmas = run.ops[run.ops["action"] == Action.MMA]
    writing = _writes_output(run)[paths.span] if len(mmas) else np.isin(action, _OUTPUT)
    reason[writing] = Reason.EPILOGUE
    loads = np.flatnonzero((paths.op != NONE) & np.isin(action, _LOADS))
    reason[loads] = np.where(
        queued_up(run, paths.op[loads]), Reason.LOAD_BANDWIDTH, Reason.LOAD_LATENCY
    )
    _mark_uncoalesced(run, paths, reason, has_epilogue=bool(len(mmas)))
    if len(mmas):
        _mark_ends(run, paths, mmas, reason)
    reason[paths.span == NONE] = Reason.PROLOGUE
    return reason


def _mark_uncoalesced(run: Run, paths: Paths, reason: Table, has_epilogue: bool) -> None:
    """Where a line's spare sectors are what fills L1 or HBM."""
    site, action = follow(run.spans["site"], paths.span), follow(run.spans["action"], paths.span)
    for line in (line for line in wasteful_lines(run) if line.fault == "uncoalesced"):
        here = np.isin(site, line.sites)
        full = here & (action == Action.GLOBAL_LOAD) & (reason == Reason.LOAD_BANDWIDTH)
        loads = np.flatnonzero(full)
        if not fetches_in_vain(run, line):
            loads = loads[pipe_loads(run, paths.op[loads]).argmax(axis=0) == 0]
        reason[loads] = Reason.UNCOALESCED
        if not has_epilogue:
            reason[here & (action == Action.GLOBAL_STORE)] = Reason.UNCOALESCED


def _mark_ends(run: Run, paths: Paths, mmas: Table, reason: Table) -> None:
    """What comes before a cluster's first MMA, after its last, and after the last of its SM."""
    cluster_of_warp = clusters_of_ctas(run)[run.warps["cta"]]
    issuer = cluster_of_warp[run.spans["warp"][mmas["span"]]]
    first, last = np.full(len(run.ctas), np.inf), np.zeros(len(run.ctas))
    np.minimum.at(first, issuer, mmas["start"].astype(float))
    np.maximum.at(last, issuer, mmas["start"].astype(float))
    last_on_sm = np.zeros(max(paths.sm.max(), mmas["sm"].max()) + 1, np.int64)
    np.maximum.at(last_on_sm, mmas["sm"], mmas["start"])

    cluster, middle = cluster_of_warp[run.spans["warp"][paths.span]], (paths.start + paths.end) / 2
    reason[middle > last[cluster]] = Reason.EPILOGUE
    reason[middle > last_on_sm[paths.sm]] = Reason.DRAIN
    reason[middle < first[cluster]] = Reason.PROLOGUE


def _writes_output(run: Run) -> Table:
    """For each span, whether its warp gets to a store of output before it next deals with an MMA.

    That tells an epilogue from a softmax, though both read an accumulator and compute on it.
    """
    action = run.spans["action"]
    stores = np.isin(action, _OUTPUT)
    staged = np.flatnonzero(action == Action.SHARED_STORE)
    stores[staged] = np.isin(run.spans["footprint"][staged], _staging_footprints(run))
    is_mma = np.append(np.isin(run.ops["action"], (Action.MMA, Action.MMA_COMMIT)), False)

    order = in_warp_order(run)
    last_of_warp = np.diff(run.spans["warp"][order], append=NONE) != 0
    marks = np.flatnonzero((stores | is_mma[run.spans["op"]])[order] | last_of_warp)
    result = np.empty(len(order), bool)
    result[order] = np.repeat(stores[order[marks]], np.diff(marks, prepend=-1))
    return result


def _staging_footprints(run: Run) -> Table:
    """The footprints in shared memory that start where a TMA store reads."""
    shared = run.ranges[run.ranges["space"] == Space.SHARED]
    copied = run.ops["footprint"][run.ops["action"] == Action.TMA_STORE]
    inside = np.zeros(len(shared), bool)
    for low, high in set(shared[np.isin(shared["footprint"], copied)][["low", "high"]].tolist()):
        inside |= (low <= shared["low"]) & (shared["low"] < high)
    return shared["footprint"][inside]
