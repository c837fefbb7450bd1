"""From the results of a card to the corpus's CSV files."""

import csv
import io
import json
import lzma
from pathlib import Path
from types import ModuleType

from configurations import spelt
from counters import Row, read_profiles

from warpsight.jobs.lookup import look_up
from warpsight.sim.formats.runfile import load
from warpsight.sim.run import Run


def write_tables(corpus: ModuleType, results: Path, stem: Path) -> None:
    """The kernels set aside get files of their own, so that nobody scores them unawares."""
    runs = {path.stem: load(path) for path in results.glob("*.run")}
    profiles = read_profiles(results)
    for suffix, aside in {"": False, "_set_aside": True}.items():
        rows, instructions = [], []
        kernels = [name for name in corpus.CONFIGURATIONS if (name in corpus.SET_ASIDE) == aside]
        if not any(run.kernel in kernels for run in runs.values()):
            continue
        for kernel in kernels:
            for params in corpus.CONFIGURATIONS[kernel]:
                wanted = kernel, look_up(corpus.target(kernel), params).params
                name = next(
                    (n for n, run in runs.items() if (run.kernel, run.params) == wanted), ""
                )
                if not name:
                    raise SystemExit(f"{results} has no run of {kernel} {spelt(params)}.")
                key: Row = {"kernel": kernel, "params": spelt(params)}
                in_a_row = results / f"{name}.warm.json"
                warm = json.loads(in_a_row.read_bytes()) if in_a_row.exists() else {}
                run, profile = runs[name], profiles.get(name)
                totals = profile.totals if profile else {}
                rows.append(key | _timing(run) | warm | totals | _origin(run))
                instructions += [key | line for line in profile.instructions] if profile else []
        Path(f"{stem}{suffix}.csv").write_bytes(_as_csv(rows))
        if instructions:
            packed = lzma.compress(_as_csv(instructions))
            Path(f"{stem}{suffix}_stalls.csv.xz").write_bytes(packed)


def _timing(run: Run) -> Row:
    """It begins with the columns of the other files in benchmarks/data."""
    found = run.measurement
    assert found is not None
    return {
        "cycles": run.cycles,
        "spread_cycles": found.spread_cycles,
        "time_us": f"{run.time_us:.2f}",
        "clock_mhz": f"{run.clock_mhz:.0f}",
        "library_us": f"{found.library_time_us:.2f}",
        "spread_us": f"{found.spread_us:.2f}",
        "stamped_time_us": f"{found.stamped_time_us:.2f}",
        "registers": found.registers,
        "spill_bytes": found.spill_bytes,
    }


def _origin(run: Run) -> Row:
    origin = run.origin
    return {"card": origin.device, "driver": origin.versions["driver"], "date": origin.date}


def _as_csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
