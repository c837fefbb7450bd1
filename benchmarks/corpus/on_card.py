"""What the corpus measures besides what `measure` does. It travels in the bundle, and runs there.

python BUNDLE/on_card.py warm RESULTS        # launches in a row, with no flush of L2
python BUNDLE/on_card.py counters RESULTS    # Nsight Compute's counters and stall samples

Both take the configurations that `python BUNDLE --out RESULTS` found right and timed.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from warpsight.kernels.hardware.runner.card import Card, missed_launches
from warpsight.kernels.hardware.runner.clocks import Clocks
from warpsight.kernels.hardware.runner.layout import CONFIGURATIONS, STAMP
from warpsight.kernels.hardware.runner.trial import Trial

BUNDLE = Path(__file__).parent
WARM_UP, TIMED = 5, 15  # launches; so few that the clock is still a burst's
COUNTERS = {
    "ncu_cycles": "sm__cycles_active.max",
    "l2_read_sectors": "lts__t_sectors_srcunit_tex_op_read.sum",
    "l2_write_sectors": "lts__t_sectors_srcunit_tex_op_write.sum",
    "l2_sectors": "lts__t_sectors.sum",
    "hbm_read_bytes": "dram__bytes_read.sum",
    "hbm_write_bytes": "dram__bytes_write.sum",
    "l1_percent": "l1tex__throughput.avg.pct_of_peak_sustained_elapsed",
    "l2_percent": "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "hbm_percent": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "tensor_percent": "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "instructions": "smsp__inst_executed.sum",
}
NCU = [
    *("ncu", "--clock-control", "none", "--cache-control", "all", "--profile-from-start", "off"),
    *("--section", "SourceCounters", "--metrics", ",".join(COUNTERS.values())),
    *("--warp-sampling-interval", "2", "--warp-sampling-max-passes", "10"),
    *("--warp-sampling-buffer-size", str(2**28)),
]


def names_in(results: Path) -> list[str]:
    return sorted(path.stem for path in results.glob("*.run"))


def trials(results: Path) -> Iterator[Trial]:
    card = Card(BUNDLE)
    for name in names_in(results):
        trial = Trial(BUNDLE / CONFIGURATIONS / name, card, lambda launching: None)
        trial.check()
        yield trial


def warm_figures(trial: Trial) -> dict[str, float]:
    card, launches = trial.card, WARM_UP + TIMED
    stamped = card.load(
        trial.folder / "stamped", trial.manifest["arguments"], trial.problem.tensors
    )
    shape = launches, trial.blocks * STAMP.itemsize
    stamps = torch.zeros(shape, dtype=torch.uint8, device=card.device)
    times = [us for _, us in card.profile(lambda: [trial.plain() for _ in range(launches)])]
    if len(times) != launches:
        raise missed_launches(len(times), launches)
    for table in stamps:
        stamped(table.data_ptr())
    cycles = [Clocks(table.view(STAMP)).cycles for table in stamps.cpu().numpy()]
    if not trial.restores:  # else each launch has added to the one before
        trial.problem.check("after launches in a row")
    return {
        "warm_cycles": int(np.median(cycles[WARM_UP:])),
        "warm_time_us": round(float(np.median(times[WARM_UP:])), 2),
    }


def warm(results: Path) -> None:
    for trial in trials(results):
        (results / f"{trial.folder.name}.warm.json").write_text(json.dumps(warm_figures(trial)))


def launch(results: Path) -> None:
    """Show Nsight Compute one launch of each configuration, and nothing else."""
    for trial in trials(results):
        torch.cuda.empty_cache()  # all that is allocated gets saved and restored for each pass
        with torch.cuda.profiler.profile():
            trial.plain()
            trial.card.synchronize()


def counters(results: Path) -> None:
    with TemporaryDirectory() as scratch:
        report = Path(scratch, "corpus.ncu-rep")
        launching = [sys.executable, __file__, "launch", results]
        subprocess.run([*NCU, "-o", report, *launching], check=True)
        for page, options in {"raw": [], "source": ["--print-source", "sass"]}.items():
            export = ["ncu", "-i", report, "--csv", "--print-units", "base", "--page", page]
            with (results / f"ncu_{page}.csv").open("w") as file:
                subprocess.run([*export, *options], stdout=file, check=True)
    (results / "ncu_order.json").write_text(json.dumps(names_in(results)))


if __name__ == "__main__":
    actions: dict[str, Callable[[Path], None]] = {f.__name__: f for f in (warm, counters, launch)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=actions)
    parser.add_argument("results", type=Path)
    arguments = parser.parse_args()
    actions[arguments.action](arguments.results)
