"""Reading what Nsight Compute exported: a launch's counters, and each instruction's stalls."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

from on_card import COUNTERS

# Nsight Compute's names. It exports no column for gmma, which is what the others leave over.
EXPORTED_STALLS = (
    *("barrier", "branch_resolving", "dispatch", "drain", "imc", "lg", "long_sb", "math", "membar"),
    *("mio", "misc", "no_inst", "not_selected", "selected", "short_sb", "sleep", "tex", "wait"),
)
SAMPLES = ("samples", *(f"stall_{reason}" for reason in (*EXPORTED_STALLS, "gmma")))
Row = dict[str, object]


@dataclass(frozen=True)
class Profile:
    totals: Row
    instructions: list[Row]  # those that were sampled at least once


def read_profiles(results: Path) -> dict[str, Profile]:
    """By the configuration's name in the bundle. There are none if Nsight Compute was not run."""
    if not (results / "ncu_order.json").exists():
        return {}
    names = json.loads((results / "ncu_order.json").read_bytes())
    _units, *launches = csv.DictReader((results / "ncu_raw.csv").read_text().splitlines())
    _, *listings = (results / "ncu_source.csv").read_text().split('"Kernel Name"')
    return {
        name: _profile(launch, list(csv.DictReader(listing.splitlines()[1:])))
        for name, launch, listing in zip(names, launches, listings, strict=True)
    }


def _profile(launch: dict[str, str], listing: list[dict[str, str]]) -> Profile:
    first = int(listing[0]["Address"], 16)
    samples = [_samples(line) for line in listing]
    totals: Row = {column: launch[metric].replace(",", "") for column, metric in COUNTERS.items()}
    totals |= {column: sum(counts[column] for counts in samples) for column in SAMPLES}
    instructions: list[Row] = [
        {
            "address": f"{int(line['Address'], 16) - first:#x}",
            "sass": " ".join(_relative(word, first) for word in line["Source"].split()),
            "executed": line["Instructions Executed"],
            **counts,
        }
        for line, counts in zip(listing, samples, strict=True)
        if counts["samples"]
    ]
    return Profile(totals, instructions)


def _samples(line: dict[str, str]) -> dict[str, int]:
    total = int(line["# Samples"])
    stalls = [int(line[f"stall_{reason}"]) for reason in EXPORTED_STALLS]
    return dict(zip(SAMPLES, (total, *stalls, total - sum(stalls)), strict=True))


def _relative(word: str, first: int) -> str:
    """A branch's target as an offset in the kernel, and not where it happened to be loaded."""
    is_address = word.startswith("0x") and len(word) == len(f"{first:#x}")
    return f"{int(word, 16) - first:#x}" if is_address else word
