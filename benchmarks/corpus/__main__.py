"""Measuring the corpus. README.md beside this file has the steps that run on the card.

python benchmarks/corpus build BUNDLE    # needs nvcc, and no GPU
python benchmarks/corpus csv RESULTS     # rewrites the corpus's files in benchmarks/data
python benchmarks/corpus check           # `warpsight check` on each configuration
"""

import argparse
from pathlib import Path
from types import ModuleType

import configurations
import with_triton
from bundling import build
from configurations import spelt
from tables import write_tables

import warpsight

DATA = Path(__file__).parents[1] / "data"


def check(corpus: ModuleType) -> bool:
    """Whether no configuration has an error. A check gives no time, so it may see all of them."""
    sound = True
    for kernel, listed in corpus.CONFIGURATIONS.items():
        for params in listed:
            run = warpsight.check(corpus.target(kernel), "h100", **params)
            print(kernel, spelt(params), *(finding.message for finding in run.findings), flush=True)
            sound &= not run.failed
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--triton", action="store_true", help="the Triton kernels, not TIRx's")
    actions = parser.add_subparsers(dest="action", required=True)
    building, tabling = actions.add_parser("build"), actions.add_parser("csv")
    actions.add_parser("check")
    building.add_argument("bundle", type=Path)
    building.add_argument("--only", default="*", metavar="GLOB", help="the kernels to compile")
    tabling.add_argument("results", type=Path)
    tabling.add_argument("--stem", type=Path, help="of the files")
    arguments = parser.parse_args()
    corpus, stem = (
        (with_triton, "h100_triton") if arguments.triton else (configurations, "h100_corpus")
    )
    if arguments.action == "build":
        build(corpus, arguments.bundle, arguments.only)
    elif arguments.action == "csv":
        write_tables(corpus, arguments.results, arguments.stem or DATA / stem)
    else:
        raise SystemExit(not check(corpus))


if __name__ == "__main__":
    main()
