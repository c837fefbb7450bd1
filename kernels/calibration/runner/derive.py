"""From the benchmarks' rows to the model's parameters. It needs no GPU.

A benchmark times a whole path, and the model adds that path up from several parameters. So each
rule in `rules/` solves the model's sum for one term, given the terms that earlier rules have found.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from warpsight.kernels.calibration.runner.rules import core, grid, memory
from warpsight.kernels.calibration.runner.rules.rows import Found, Known, Rows


class Derived(NamedTuple):
    value: float
    benchmark: str
    how: str


RULES: dict[str, Callable[[Rows, Known], Found]] = {
    "device": grid.device,
    "pipes": core.pipes,
    "barriers": core.barriers,
    "tma": memory.tma,
    "loads": memory.loads,
    "copies": memory.copies,
    "bandwidth": memory.bandwidth,
    "write_back": memory.write_back,
    "stream": memory.stream,
    "scatter": memory.scatter,
    "under_load": memory.under_load,
    "hbm_load": memory.hbm_load,
    "sharing": memory.sharing,
    "capacity": memory.capacity,
    "wgmma": core.wgmma,
    "beside": core.beside,
    "tcgen05": core.tcgen05,
    "tmem": core.tmem,
    "waves": grid.waves,
    "short_ctas": grid.short_ctas,
    "clock": grid.clock,
}


def derive(
    results: Mapping[str, Rows], shipped: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[str, Derived], list[str]]:
    """The parameters that `results` give, and complaints about those that make no sense.

    `shipped` has each parameter's `unit`, and the `value` that stands in for a missing one.
    """
    known = {name: parameter["value"] for name, parameter in shipped.items()}
    derived, complaints = {}, []
    for benchmark, rule in RULES.items():
        try:
            for name, raw, how in rule(results[benchmark], known) if benchmark in results else ():
                unit = shipped[name]["unit"]
                value = _rounded(float(raw), unit)
                if value is None:
                    complaints.append(f"{benchmark}: {name} came out as {raw:.4g} {unit}.")
                else:
                    known[name], derived[name] = value, Derived(value, benchmark, how)
        except ZeroDivisionError:
            complaints.append(f"{benchmark}: something took no time at all.")
    return derived, complaints


def _rounded(value: float, unit: str) -> float | None:
    """None for a value that no GPU has."""
    if not math.isfinite(value):
        return None
    whole = unit in ("cycles", "count", "bytes") or value >= 100
    value = round(value) if whole else float(f"{value:.3g}")
    return value if value > 0 or (value == 0 and unit in ("cycles", "µs", "factor")) else None
