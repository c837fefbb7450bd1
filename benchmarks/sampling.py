"""The default simulation against --full, for every kernel of tirx-kernels that allows both.

    python benchmarks/sampling.py [KERNEL ...]

A kernel runs in its medium configuration or, if --full would refuse that or take minutes, in its
small one. The exit status is 1 if a default is over 5% off and its report does not say that it
may be.
"""

import sys
from importlib import import_module
from typing import NamedTuple

from breadth import in_own_process

from warpsight import InputError
from warpsight.jobs.prepare import prepare
from warpsight.kernels.upstream import capture
from warpsight.kernels.upstream.registry import labels, registry, sized_label
from warpsight.sim.sampling.doubts import TOLERANCE

MAX_SPANS = 3_000_000  # of a run with --full; a minute or two


class Row(NamedTuple):
    name: str
    config: str
    difference: float
    report: str


def compared(name: str) -> Row | None:
    medium = sized_label(name, "medium") or (*labels(name), "first")[0]
    for config in filter(None, (medium, sized_label(name, "small"))):
        try:
            job = prepare(getattr(capture, name), {"config": config})
            run = job.simulate()
        except InputError:
            return None
        assert run.time_us and run.cycles
        if not job.program.then and not any(n.startswith("Representative") for n in run.notes):
            return Row(name, config, 0.0, "every SM")
        sms = len(set(run.blocks["sm"].tolist())) / len(set(run.ctas["sm"].tolist()))
        if len(run.spans) * sms * run.cycles / run.ctas["end"].max() > MAX_SPANS:
            continue
        full = job.simulate(full=True)
        assert full.cycles
        in_doubt = any("may be more than" in note for note in run.notes)
        report = "says that it may be off" if in_doubt else "no doubt"
        return Row(name, config, run.cycles / full.cycles - 1, report)
    return Row(name, "", 0.0, "too large")


def main() -> None:
    for module in ("torch._dynamo", "warpsight.sim.frontends.tirx.tracer"):
        import_module(module)
    rows = []
    print("| Kernel | `config` | Default against `--full`, cycles | Report |\n|---|---|--:|---|")
    for name in sys.argv[1:] or registry():
        if row := in_own_process(compared, name):
            rows.append(row)
            print(
                f"| `{name}` | `{row.config}` | {row.difference:+.1%} | {row.report} |", flush=True
            )
    print("\n| Report | Kernels | Over 5% off | Worst |\n|---|--:|--:|--:|")
    for report in dict.fromkeys(row.report for row in rows):
        errors = [abs(row.difference) for row in rows if row.report == report]
        over = sum(error > TOLERANCE for error in errors)
        print(f"| {report} | {len(errors)} | {over} | {max(errors):.1%} |")
    sys.exit(any(abs(row.difference) > TOLERANCE for row in rows if row.report == "no doubt"))


if __name__ == "__main__":
    main()
