"""How good the advice of --what-if is. The figures are in docs/what-if-results.md.

    python benchmarks/advice.py follow [FOLDER]    # the top advice against an exhaustive sweep
    python benchmarks/advice.py agree [KERNEL ...] # the verdict against the best hardware change
    python benchmarks/advice.py h100               # promised speed-ups beside measured ones
    python benchmarks/advice.py bundle DIR         # compile those rows, to measure them again

FOLDER holds the book's GEMM steps 5 to 7 as step5.py to step7.py, with the imports that the book
gives. For new measurements, run `python DIR --out RESULTS` on an H100, and write the output of
`benchmarks/hopper_kernels.py csv RESULTS` to benchmarks/data/h100_what_if.csv.
"""

import argparse
import csv
import statistics
import sys
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

from warpsight import InputError
from warpsight.cli.options import parse_lists, parse_params
from warpsight.jobs.knobs import Knobs
from warpsight.jobs.prepare import prepare
from warpsight.jobs.sweep import Configuration, grid, sweep
from warpsight.jobs.trials import Trials, trial_of
from warpsight.jobs.tuning import Search
from warpsight.jobs.what_if import judge_verdict, try_hardware
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.upstream.registry import registry
from warpsight.sim.params import spell_call

WITHIN = 1.05
# A kernel as it starts, and the values that the sweep combines.
DETUNED = {
    "gemm-step8 stages=2 tile_n=64 ctas=74": "stages=1,2,3,4,5,6,7,8,9,10 tile_n=64,128,256 "
    "ctas=74,148",
    "gemm-step6 stages=2 tile_n=64 ctas=74": "stages=1,2,3,4,5,6,7,8 tile_n=64,128,256 ctas=74,148",
    "hopper-attention seq_len=2048 stages=2 pingpong=false overlap=false": "stages=2,3,4,5,6 "
    "pingpong=true,false overlap=true,false",
}
OF_THE_BOOK = "PIPE_DEPTH=2,3,4,5,6,7,8 BLK_N=64,128,256 BLK_K=64,128,256"
MEASURED = (
    "hopper-gemm M=3072 N=5120 K=2048 stages=2 tile_n=128 cluster=1 persistent=false",
    "hopper-gemm M=6144 N=2048 K=1536",
    "hopper-attention seq_len=3072 heads=24 stages=2 pingpong=false overlap=false",
    "hopper-attention seq_len=5120 heads=12 causal=true stages=3",
)
DATA = Path(__file__).parent / "data" / "h100_what_if.csv"


def silent(done: int, total: int) -> None:
    pass


def search_from(kernel: str, params: dict) -> Search:
    run = prepare(kernel, params).simulate()
    return Search(Knobs(kernel, run), Trials(kernel, run, False, silent))


def spelt(values: dict) -> str:
    return f"`{spell_call('', dict(sorted(values.items()))).strip()}`"


def swept(kernel: str, params: dict, lists: dict) -> tuple[int, float]:
    """How many combinations there are, and the best time. The first list is the ring's depth."""
    (depth, depths), *others = lists.items()
    designs = [each.params for each in grid({n: [v] for n, v in params.items()} | dict(others), {})]
    count, times = len(designs) * len(depths), []
    for stages in depths:
        configurations = [Configuration({**design, depth: stages}, {}) for design in designs]
        outcomes = sweep(kernel, configurations, None, False, silent)
        times += [outcome.time_us for outcome in outcomes if outcome.time_us]
        # A ring that does not fit in shared memory will not fit with more stages.
        fits = ["shared memory" not in (outcome.error or "") for outcome in outcomes]
        designs = list(compress(designs, fits))
    return count, min(times)


def follow(folder: str | None) -> bool:
    book = [f"{folder}/step{n}.py:hgemm_v{n} M=4096 N=4096 K=4096" for n in (5, 6, 7) if folder]
    print("| Start | µs | Rounds | The advice ends at | µs | Sweep | Its best, µs | Gap |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    gaps = []
    for start, values in (dict.fromkeys(book, OF_THE_BOOK) | DETUNED).items():
        kernel, *pairs = start.split()
        params, changes, times = parse_params(pairs), {}, []
        while True:
            search = search_from(kernel, params | changes)
            times.append(search.knobs.run.time_us)
            if not (best := search.find_best()):
                break
            changes |= dict(best)
        count, fastest = swept(kernel, params, parse_lists(values.split()))
        gaps.append(times[-1] / fastest)
        print(
            f"| `{Path(start).name}` | {times[0]:.1f} | {len(times) - 1} | {spelt(changes)} | "
            f"{times[-1]:.1f} | {count} | {fastest:.1f} | {gaps[-1] - 1:+.1%} |",
            flush=True,
        )
    return max(gaps) <= WITHIN


def agree(kernels: list[str]) -> bool:
    agreed = []
    for kernel in kernels or [*(k for k in CATALOGUE if not k.startswith("bug-")), *registry()]:
        try:
            run = prepare(kernel, {}).simulate()
        except InputError:
            continue  # docs/upstream-kernels.md lists these
        first = trial_of(run)
        _, results = try_hardware(Trials(kernel, run, False, silent), first.losses)
        agrees, words = judge_verdict(run, first.outcome.bottleneck, first.losses, results)
        agreed.append(agrees)
        print(f"{kernel} ({first.outcome.bottleneck}): {words}", flush=True)
    print(f"\nOf {len(agreed)} kernels, {sum(agreed)} agree. The others' reasons are above.")
    return True


def promises() -> Iterator[tuple[str, dict, dict[tuple, float], tuple | None]]:
    """For each start: its parameters, the speed-up of each row, and the recommended row."""
    for start in MEASURED:
        kernel, *pairs = start.split()
        search = search_from(kernel, parse_params(pairs))
        best, run = search.find_best(), search.knobs.run
        rows = (change for change in search.worth_listing() if search.tried[change].outcome.time_us)
        speedups = {change: run.time_us / search.time_us(change) for change in rows}
        yield start, run.params, speedups, best


def h100() -> bool:
    measured, errors, right_way = {}, [], []
    for row in csv.DictReader(DATA.open()):
        params = CATALOGUE[row["kernel"]].complete(parse_params(row["params"].split()))
        measured[spell_call(row["kernel"], params)] = float(row["time_us"])
    for start, params, speedups, best in promises():
        kernel = start.split()[0]
        print(f"\n| From `{start}` | Promised | Measured |\n|---|--:|--:|")
        for change, promised in sorted(speedups.items(), key=lambda row: -row[1]):
            if not (time_us := measured.get(spell_call(kernel, params | dict(change)))):
                print(f"| {spelt(dict(change))} | {promised:.2f}× | not measured |")
                continue
            found = measured[spell_call(kernel, params)] / time_us
            errors.append(abs(promised / found - 1))
            right_way += [(promised > 1) == (found > 1)] * (abs(promised - 1) > WITHIN - 1)
            name = spelt(dict(change)) + ", recommended" * (change == best)
            print(f"| {name} | {promised:.2f}× | {found:.2f}× |", flush=True)
    print(
        f"\nOver {len(errors)} rows, a promise is off by {statistics.median(errors):.1%} in the "
        f"median and {max(errors):.0%} at worst. Of the {len(right_way)} that promise a change of "
        f"over 5%, {sum(right_way)} have the right direction."
    )
    return True


def bundle(folder: str) -> bool:
    from warpsight.kernels.hardware.bundle import add_to_bundle
    from warpsight.sim.frontends.tirx.target import load_launch

    for start, first, speedups, _ in promises():
        entry = CATALOGUE[start.split()[0]]
        for params in (first | dict(change) for change in ((), *speedups)):
            launch = load_launch(entry.factory, params)
            print(add_to_bundle(Path(folder), launch, entry.name, params, "sm_90a", timeline=False))
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    actions = parser.add_subparsers(required=True)
    for action, name, count in (
        (follow, "folder", "?"),
        (agree, "kernels", "*"),
        (h100, None, None),
        (bundle, "folder", None),
    ):
        own = actions.add_parser(action.__name__)
        own.set_defaults(action=action)
        if name:
            own.add_argument(name, nargs=count)
    arguments = vars(parser.parse_args())
    sys.exit(not arguments.pop("action")(**arguments))
