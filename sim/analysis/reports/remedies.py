"""What to change next, for each kind of loss. These are read from one run, and promise no gain."""

import math

from warpsight.sim.analysis.reports.resources import occupancy_limits
from warpsight.sim.analysis.stalls.accesses import WastefulLine, wasteful_lines
from warpsight.sim.analysis.stalls.diagnosis import LOSSES, Diagnosis, ranked_losses
from warpsight.sim.analysis.stalls.losses import Loss
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.stalls.rings import room_for_stages
from warpsight.sim.analysis.stalls.roofline import memory_use
from warpsight.sim.analysis.stalls.waves import filling_shapes, waves_of
from warpsight.sim.analysis.wording import is_imported, listed
from warpsight.sim.run import Run
from warpsight.sim.tables import Action

LITTLE_LEFT = 0.9  # the share of its limit from which tuning a kernel gains little
AT_HBM_LIMIT = 0.75  # of its bandwidth, over the whole launch
MOSTLY_LAUNCH = 0.5  # of the time


def next_step(run: Run, diagnosis: Diagnosis) -> str | None:
    """Words that follow "Next step: ". None for a fault."""
    if run.failed or run.verification:
        return None
    if not (breakdown := diagnosis.breakdown):
        if is_imported(run):
            return "simulate the kernel, which shows what each wait costs, and compare the two."
        return "hold this run against its simulation with `warpsight compare`, to see the causes."
    if (run.tensor_utilization or 0) >= LITTLE_LEFT:
        return (
            "little is left to tune. For a large gain, issue fewer FLOPs, or use a narrower input "
            "type: the tensor core's rate doubles each time that the type's size halves."
        )
    if launch_share(run) >= MOSTLY_LAUNCH:
        return (
            "fuse this kernel with the one before or after it, or give one launch more work. "
            "It is too short for a change inside it to gain much."
        )
    return _remedy(Loss(run, breakdown, LOSSES[ranked_losses(breakdown)[0]]))


def launch_share(run: Run) -> float:
    """Of the launch's time, the part that lies outside its cycles."""
    time_us = run.launch.time_us
    return run.gpu["launch_overhead"] / time_us if run.gpu and time_us else 0


def mending(run: Run, line: WastefulLine) -> str:
    where = run.where(line.sites[0])
    if line.fault == "bank conflicts":
        return (
            f"remove the bank conflicts at {where}. Pad each row of that buffer, or swizzle it, "
            "so that the lanes of a warp use different banks."
        )
    return (
        f"coalesce the accesses{f' to {line.tensor}' * bool(line.tensor)} at {where}. Give "
        "neighbouring lanes neighbouring addresses, or bring the tile through shared memory."
    )


def _remedy(loss: Loss) -> str:
    run, reason = loss.run, loss.reasons[0]
    fault = {Reason.UNCOALESCED: "uncoalesced", Reason.SHARED_MEMORY: "bank conflicts"}.get(reason)
    if line := loss.wasteful_line([each for each in wasteful_lines(run) if each.fault == fault]):
        return mending(run, line)
    match reason:
        case Reason.PROLOGUE:
            return _for_fixed_costs(run)
        case Reason.IDLE_SMS:
            return _for_idle_sms(run)
        case Reason.LOAD_LATENCY:
            return _for_latency(loss)
        case Reason.LOAD_BANDWIDTH | Reason.UNCOALESCED:
            return _for_bandwidth(loss)
        case Reason.NARROW_MMAS:
            return "make each MMA larger, so that one read of its operands feeds more arithmetic."
        case Reason.SHARED_MEMORY:
            return (
                f"use shared memory less at {loss.where}. Keep values in registers, let a thread "
                "compute several outputs from each one that it loads, or load 16 bytes at a time."
            )
        case Reason.ARITHMETIC if run.flops:
            return (
                f"shorten the arithmetic at {loss.where}, or give the tensor core another tile's "
                "MMAs to run meanwhile."
            )
        case Reason.ARITHMETIC:
            return (
                f"do less arithmetic at {loss.where}. Move work out of the loop, or use packed "
                "instructions that take two values at once."
            )
        case Reason.EPILOGUE if run.flops:
            return (
                f"shorten the epilogue at {loss.where}, or add an accumulator, so that the next "
                "tile's MMAs run while this one is written out."
            )
        case Reason.EPILOGUE:
            return (
                f"wait later for the stores at {loss.where}, with one more buffer to write from, "
                "or write fewer bytes."
            )
    return (
        f"do more work between two barriers, with a larger tile or a longer step, so that the "
        f"hand-over at {loss.where} comes less often."
    )


def _for_fixed_costs(run: Run) -> str:
    ctas, _ = occupancy_limits(run)
    if len(run.ctas) > ctas * len(set(run.ctas["sm"].tolist())):
        return (
            "make the kernel persistent. If each CTA loops over several tiles, it is launched and "
            "set up once, and can load the next tile while it writes the last."
        )
    return (
        "give one launch more work, such as a batch of problems, or fuse it with the next kernel. "
        "An SM pays for its start and its end once, however much it does between them."
    )


def _for_idle_sms(run: Run) -> str:
    waves = waves_of(run)
    if not waves or waves.is_full:
        return "even out the SMs' work. Start the longest tiles first, or cut them smaller."
    more = "use smaller tiles, or split along K" if run.flops else "cut the work into more CTAs"
    shapes = [f"{s.name}={s.value} ({s.tiles:,} tiles)" for s in filling_shapes(run, waves)]
    if shapes:
        nearest = listed(shapes).replace(" and ", " or ")
        return f"choose a shape that fills the last wave, such as {nearest}. Or {more}."
    counts = (n * waves.places for n in (waves.count - 1, waves.count) if n)
    unit = "tiles" if run.flops else "clusters" if math.prod(run.cluster or ()) > 1 else "CTAs"
    return f"{more}. With {' or '.join(f'{n:,}' for n in counts)} {unit}, every SM would have work."


def _for_latency(loss: Loss) -> str:
    run = loss.run
    if loss.load_action != Action.TMA_LOAD:
        _, limits = occupancy_limits(run)
        more_warps = f" More CTAs on an SM would help too, and are limited by {listed(limits)}."
        return (
            f"keep more loads in flight at {loss.where}. Start several, or wider ones, before the "
            "first is used."
        ) + more_warps * bool(limits and "warps" not in limits)
    room = room_for_stages(run)
    if room and room.most > room.ring.stages:
        return (
            f"add stages to the ring, so that loads start earlier. It has {room.ring.stages}, "
            f"and shared memory has room for {room.most}."
        )
    if room:
        return (
            "start loads earlier. Shared memory has no room for another stage, so free each "
            "stage sooner, shrink another buffer, or prefetch the next tile into L2."
        )
    return "load the next tile into a second buffer while this one is in use."


def _for_bandwidth(loss: Loss) -> str:
    run, (pipe, _) = loss.run, loss.busiest_pipe
    hbm = next((use for use in memory_use(run) if use.memory == "HBM"), None)
    if pipe == "L1":
        return (
            f"load less often at {loss.where}. Keep values in registers, or load 16 bytes at once."
        )
    if pipe == "HBM" and loss.rereads_hbm:
        return "order the tiles so that CTAs which run together share their loads in L2."
    if pipe == "HBM" or not run.flops:
        is_near = hbm is not None and hbm.share >= AT_HBM_LIMIT
        return f"move fewer bytes{', because HBM is near its limit' * is_near}." + (
            " Use a narrower type, or fuse this kernel with the one that makes "
            "its input or takes its output."
        )
    assert run.gpu
    ways = ["larger tiles"]
    if math.prod(run.cluster or ()) == 1:
        ways += ["a pair of CTAs that share each MMA"] * ("tmem_columns" in run.gpu.parameters)
    ways.append("TMA multicast of a tile to the CTAs of a cluster that need it")
    return f"load fewer bytes for each FLOP, with {', '.join(ways[:-1])}, or {ways[-1]}."
