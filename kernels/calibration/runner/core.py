"""The benchmarks that stay inside an SM or a cluster: barriers, pipes, tensor core and TMEM."""

from collections.abc import Callable
from functools import partial
from typing import Any

from warpsight.kernels.calibration.runner.bench import Bench, Row
from warpsight.kernels.calibration.runner.layout import (
    BARRIER_TESTS,
    BESIDE_TESTS,
    CHAINS,
    MMAS_A_ROUND,
    PIPE_TESTS,
    TCGEN05_WIDTH,
    TMEM_TESTS,
    UNROLL,
    WGMMA_WIDTHS,
)

ROUNDS = 64
WARM = 3  # repeats, of which the last counts


def per_round(run: Callable[[int], Any]) -> Any:
    """The clocks that one more round adds. What comes before and after the loop cancels."""
    return (run(2 * ROUNDS) - run(ROUNDS)) / ROUNDS


def barriers(bench: Bench) -> list[Row]:
    run, rows = bench.timed("barriers"), []
    for number, test in enumerate(BARRIER_TESTS):
        if test == "wake":  # the waiter's clocks less the arriver's, from one counter
            arrived, woke = run(number, ROUNDS, launches=1)[0, 4:6]
            cycles = (woke - arrived) % 2**32 / ROUNDS
        else:
            cycles = per_round(partial(run, number))[0, 0]
        rows.append({"test": test, "cycles": cycles / UNROLL})
    return rows


def pipes(bench: Bench) -> list[Row]:
    """`cycles` is a warp's time for one instruction."""
    rows = []
    for test in PIPE_TESTS:
        run = bench.timed(f"pipes-{test}")
        for warps, chains in ((1, 1), (1, CHAINS), (32, CHAINS)):
            count = 1 if test == "branch" else UNROLL * CHAINS
            cycles = per_round(partial(run, warps, chains))[0, 0] / count
            rows.append({"test": test, "warps": warps, "chains": chains, "cycles": cycles})
    return rows


def _bursts(run: Callable[..., Any], *scalars: int, **labels: int) -> list[Row]:
    rows = []
    for rounds in (1, 2, 4, ROUNDS, 2 * ROUNDS):
        issued, done = run(*scalars, rounds, WARM)[0, :2]
        rows.append(labels | {"mmas": rounds * MMAS_A_ROUND, "issued": issued, "done": done})
    return rows


def wgmma(bench: Bench) -> list[Row]:
    run = bench.timed("wgmma")
    return [
        row
        for groups in (1, 2)
        for width in WGMMA_WIDTHS
        for row in _bursts(run, groups, width, issuers=groups, width=width)
    ]


def beside(bench: Bench) -> list[Row]:
    """A warp's time for one instruction, alone and beside MMAs that outlast it."""
    run, rows = bench.timed("beside"), []
    for number, test in enumerate(BESIDE_TESTS):
        alone, busy = (per_round(partial(run, number, mmas))[0, 0] for mmas in (0, 2**14))
        count = UNROLL * CHAINS
        rows.append({"test": test, "alone": alone / count, "beside": busy / count})
    return rows


def tcgen05(bench: Bench) -> list[Row]:
    return [
        row
        for ctas in (1, 2)
        for row in _bursts(bench.timed(f"tcgen05-{ctas}"), ctas=ctas, width=TCGEN05_WIDTH)
    ]


def tmem(bench: Bench) -> list[Row]:
    run = bench.timed("tmem")
    rows: list[Row] = [{"test": "allocate", "warps": 1, "cycles": run(1, 0, 0)[0, 1]}]
    for number, test in enumerate(TMEM_TESTS):
        for warps in (1, 16):
            cycles = per_round(partial(run, warps, number))[0, 0] / UNROLL
            rows.append({"test": test, "warps": warps, "cycles": cycles})
    return rows
