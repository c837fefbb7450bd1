"""Does `check` notice when a synchronising statement of a correct kernel is deleted or altered?

python benchmarks/mutation [KERNEL ...] [--verbose]

A mutant is found if it gets a finding that the kernel itself does not. It exits with 1 if a mutant
is neither found nor explained in harmless.toml.
"""

import argparse
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from mutants import Mutant, mutants

from warpsight.jobs.prepare import prepare
from warpsight.kernels.bugs import BUGS
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action

HARMLESS = tomllib.loads(Path(__file__).with_name("harmless.toml").read_text())["mutants"]


def speaks_of(found: Finding, file: str, lines: list[int], barriers: set[str]) -> bool:
    names = [*(f"{Path(file).name}:{line}" for line in lines), *barriers]
    said = (re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", found.message) for name in names)
    return (found.file == file and found.line in lines) or any(said)


def judge(found: Finding, original: Run, mutant: Mutant) -> str:
    """A deleted line is not there to be named. The operations on either side show the gap."""
    spans = original.spans
    rows = set(spans["barrier"][np.isin(spans["site"], list(mutant.sites))].tolist()) - {NONE}
    barriers = {original.barrier_name(row, with_slot=False) for row in rows}
    if speaks_of(found, mutant.file, [mutant.line], barriers):
        return "named"
    acting = np.unique(spans["site"][spans["action"] != Action.COMPUTE]).tolist()
    places = (original.sites[site] for site in acting if site in original.sites)
    lines = sorted({place.line for place in places if place.file == mutant.file})
    at = lines.index(mutant.line)
    beside = speaks_of(found, mutant.file, lines[max(at - 1, 0) : at + 2], set())
    return "beside" if beside and mutant.change == "deleted" else "elsewhere"


def is_harmless(kernel: str, mutant: Mutant, text: str) -> bool:
    return any(
        re.fullmatch(each["kernels"], kernel)
        and mutant.change in each["changes"]
        and re.search(each["line"], text)
        for each in HARMLESS
    )


def outcomes(kernel: str, verbose: bool) -> Iterator[str]:
    job = prepare(kernel, CATALOGUE[kernel].small)
    original = job.check()
    assert not original.failed, original
    known = {(found.code, found.severity, found.line) for found in original.findings}
    for mutant in mutants(job.program, set(original.spans["site"].tolist())):
        findings = replace(job, program=mutant.program).check().findings
        new = [each for each in findings if (each.code, each.severity, each.line) not in known]
        text = original.sources[mutant.file].split("\n")[mutant.line - 1].strip()
        if new:
            outcome = judge(new[0], original, mutant)
        else:
            outcome = "harmless" if is_harmless(kernel, mutant, text) else "MISSED"
        if outcome == "MISSED" or (verbose and outcome in ("elsewhere", "harmless")):
            where = f"{Path(mutant.file).name}:{mutant.line}"
            print(f"  {outcome}: {where}, {mutant.change}: {text}", flush=True)
            print(*(f"    [{f.code}] {f.line}: {f.message}\n" for f in new[:1]), end="")
        yield outcome


def row(name: str, counts: Counter[str]) -> str:
    total, near = counts.total(), counts["named"] + counts["beside"]
    parts = near + counts["elsewhere"], counts["named"], near
    shares = (f"{count} ({count / max(total, 1):.0%})" for count in parts)
    return f"| {name} | {total} | {' | '.join(shares)} | {counts['harmless']} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=[n for n in CATALOGUE if n not in BUGS])
    parser.add_argument(
        "--verbose", action="store_true", help="list the harmless, and the badly named"
    )
    given, every = parser.parse_args(), Counter[str]()
    print("| Kernel | Mutants | Found | Named | Named, or the gap | Harmless |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in given.kernels:
        every += (counts := Counter(outcomes(name, given.verbose)))
        print(row(f"`{name}`", counts), flush=True)
    print(row("All", every))
    sys.exit(bool(every["MISSED"]))
