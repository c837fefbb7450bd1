"""Measuring the corpus. README.md beside this file has the steps that run on the card.

python benchmarks/corpus build BUNDLE    # needs nvcc, and no GPU
python benchmarks/corpus csv RESULTS     # rewrites the corpus's files in benchmarks/data
python benchmarks/corpus check           # `warpsight check` on each configuration
"""

import argparse
from pathlib import Path

from bundling import build
from configurations import CONFIGURATIONS, spelt, target
from tables import write_tables

import warpsight

DATA = Path(__file__).parents[1] / "data"


def check() -> bool:
    """Whether no configuration has an error. A check gives no time, so it may see all of them."""
    sound = True
    for kernel, configurations in CONFIGURATIONS.items():
        for params in configurations:
            run = warpsight.check(target(kernel), "h100", **params)
            print(kernel, spelt(params), *(finding.message for finding in run.findings), flush=True)
            sound &= not run.failed
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    actions = parser.add_subparsers(dest="action", required=True)
    building, tabling = actions.add_parser("build"), actions.add_parser("csv")
    actions.add_parser("check")
    building.add_argument("bundle", type=Path)
    building.add_argument("--only", default="*", metavar="GLOB", help="the kernels to compile")
    tabling.add_argument("results", type=Path)
    tabling.add_argument("--stem", type=Path, default=DATA / "h100_corpus", help="of the files")
    arguments = parser.parse_args()
    if arguments.action == "build":
        build(arguments.bundle, arguments.only)
    elif arguments.action == "csv":
        write_tables(arguments.results, arguments.stem)
    else:
        raise SystemExit(not check())


if __name__ == "__main__":
    main()
