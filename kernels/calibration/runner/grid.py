"""The benchmarks of a whole launch: what it costs to start, and the clock that it is given."""

import json
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from warpsight.kernels.calibration.runner.bench import Bench, Row
from warpsight.kernels.calibration.runner.layout import CLOCKS, MANIFEST
from warpsight.kernels.hardware.runner.clocks import Clocks
from warpsight.kernels.hardware.runner.layout import CONFIGURATIONS
from warpsight.kernels.hardware.runner.trial import Trial

LAUNCHES = 21


def waves(bench: Bench) -> list[Row]:
    """As in `measure`, a plain build gives the time and a stamped one the cycles, L2 flushed."""
    sink = bench.zeros("uint32", *CLOCKS)
    plain, stamped = bench.load("waves", sink), bench.load("waves", sink, stamped=True)

    def launch_all(ctas: int, hold: int, tables: list[Any]) -> None:
        for table in tables:
            bench.empty_l2()
            stamped(ctas, hold, table.data_ptr())
            bench.empty_l2()
            plain(ctas, hold)
        bench.card.synchronize()

    launch_all(1, 0, [bench.stamps(1)])  # the first launch loads the code
    rows = []
    for count, hold in ((1, 4000), (4, 4000), (4, 20000)):
        ctas = count * bench.sms
        tables = [bench.stamps(ctas) for _ in range(LAUNCHES)]
        times = bench.card.time(partial(launch_all, ctas, hold, tables), 2 * LAUNCHES)
        row = {"waves": count, "hold": hold, "time_us": np.median(times[1::2])}
        rows.append(row | _turnover([bench.clocks(table) for table in tables]))
    return rows


def _turnover(launches: list[Clocks]) -> Row:
    """The medians of the cycles, the clock, and the gap from one CTA of an SM to its next."""
    samples: dict[str, list[float]] = defaultdict(list)
    for launch in launches:
        samples["cycles"].append(launch.cycles)
        samples["mhz"].append(launch.mhz or 0)
        for sm in np.unique(launch.stamps["sm"]):
            here = launch.stamps["sm"] == sm
            start, end = np.sort(launch.start[here]), np.sort(launch.end[here])
            samples["gap"].extend(start[1:] - end[:-1])
    return {name: np.median(values) for name, values in samples.items() if values}


def short_ctas(bench: Bench) -> list[Row]:
    launch, counts = bench.load("short-ctas", bench.zeros("uint32", *CLOCKS)), (1, 2**14, 2**15)
    times = bench.time_us([partial(launch, ctas, -1) for ctas in counts])
    return [{"ctas": ctas, "time_us": us} for ctas, us in zip(counts, times, strict=True)]


def clock(bench: Bench) -> list[Row]:
    """Real GEMMs on random data, timed by the code of `measure` and so in its kind of burst."""
    rows = []
    for name in json.loads((bench.bundle / MANIFEST).read_bytes())["gemms"]:
        trial = Trial(bench.bundle / CONFIGURATIONS / name, bench.card, lambda launching: None)
        trial.check()
        info, _ = trial.measure(events=0)
        figures = {key: info[key] for key in ("time_us", "cycles", "clock_mhz", "useful_flops")}
        rows.append(info["params"] | figures | {"sms": bench.sms})
    return rows
