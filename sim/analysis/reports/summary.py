"""A Run's figures as the one JSON object that commands print."""

from typing import Any

import msgspec
import numpy as np

from warpsight.sim.analysis.reports.expected_error import error_to_expect
from warpsight.sim.analysis.reports.remedies import next_step
from warpsight.sim.analysis.reports.resources import occupancy_limits, room_for_ctas
from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.accesses import WastefulLine, wasteful_lines
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.ranking import Stall
from warpsight.sim.analysis.stalls.roofline import memory_use, roofline
from warpsight.sim.analysis.stalls.waves import filling_shapes, waves_of
from warpsight.sim.analysis.time_use import CAUSES
from warpsight.sim.analysis.wording import time_unit
from warpsight.sim.run import Run


def summarize(run: Run) -> dict[str, Any]:
    diagnosis = diagnose(run)
    parts = diagnosis.breakdown.cycles if diagnosis.breakdown else {}
    summary = {
        "kernel": run.kernel,
        "params": run.params,
        "origin": run.origin,
        "time_us": run.time_us,
        "error_to_expect": error_to_expect(run) or None,
        "cycles": run.cycles,
        "clock_mhz": run.clock_mhz,
        "flops": run.flops,
        "useful_flops": run.useful_flops,
        "tflops": run.tflops,
        "tensor_utilization": run.tensor_utilization,
        "bottleneck": diagnosis.bottleneck,
        "verdict": " ".join(verdict(run, diagnosis)) or None,
        "next_step": next_step(run, diagnosis),
        "breakdown": {reason.label: cycles for reason, cycles in parts.items()} or None,
        "roofline": roofline(run),
        "memory": memory_use(run),
        "occupancy": _occupancy(run),
        "waves": _waves(run),
        "unit": time_unit(run),
        "roles": [
            {"role": role.name, "warps": role.warps, "cycles": role.cycles, "waiting": role.waiting}
            for role in diagnosis.roles
        ],
        "stalls": [_stall(run, stall) for stall in diagnosis.stalls],
        "accesses": run.accesses,
        "wasteful_lines": [wasteful_line(run, line) for line in wasteful_lines(run)],
        "findings": [found.summary() for found in run.findings],
        "notes": run.notes,
    }
    return msgspec.to_builtins(summary, enc_hook=np.generic.item)


def _occupancy(run: Run) -> dict[str, Any] | None:
    ctas, limits = occupancy_limits(run)
    return {"ctas": ctas, "limited_by": limits, "room": room_for_ctas(run)} if ctas else None


def _waves(run: Run) -> dict[str, Any] | None:
    if run.failed or not run.cycles or not (waves := waves_of(run)):
        return None
    shapes = [] if waves.is_full else filling_shapes(run, waves)
    counts = {"tiles": waves.tiles, "places": waves.places, "count": waves.count}
    return {**counts, "last": waves.last, "filled_by": [{s.name: s.value} for s in shapes]}


def wasteful_line(run: Run, line: WastefulLine) -> dict[str, Any]:
    counts = {"taken": line.taken, "needed": line.needed, "tensor": line.tensor}
    return {"fault": line.fault, **_place(run, line.sites[0]), **counts}


def _stall(run: Run, stall: Stall) -> dict[str, Any]:
    root = stall.root
    return {
        "role": stall.role,
        "cause": CAUSES[stall.wait.cause],
        "cycles": stall.wait.cycles,
        **_place(run, stall.wait.site),
        "barrier": stall.wait.barrier,
        "cost": stall.cost,
        "root": root and {"role": root.role, "cause": root.reason.label, **_place(run, root.site)},
    }


def _place(run: Run, number: int) -> dict[str, Any]:
    site = run.sites.get(number)
    file, line = (site.file, site.line) if site and site.file else (None, None)
    return {"file": file, "line": line}
