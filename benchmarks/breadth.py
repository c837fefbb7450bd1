"""Every kernel of tirx-kernels: does it simulate, and how near is it to its published B200 time?

    python benchmarks/breadth.py [--write] [--size small|medium|large] [KERNEL ...]

Each kernel runs in the configuration that the package's suite calls medium, unless --size says
otherwise. It is also checked, and analysed to see that nothing crashes. --write puts the table
into docs/upstream-kernels.md. The exit status is 1 if a kernel crashes, hangs or gets a new error.
"""

import argparse
import multiprocessing
import re
import signal
import statistics
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, TypeVar

from warpsight import InputError
from warpsight.jobs.prepare import prepare
from warpsight.kernels.upstream import capture
from warpsight.kernels.upstream.registry import labels, published_times, registry, sized_label
from warpsight.sim.analysis.reports.text import as_text

PAGE = Path(__file__).parents[1] / "docs" / "upstream-kernels.md"
MARK = "<!-- written by benchmarks/breadth.py -->"
FITTED_ON = ("fp16_bf16_gemm", "flash_attention4")  # so their times say nothing here
# Errors that `check` is right to report, as (code, file, line). docs/checking.md explains each.
UPSTREAMS_ERRORS = {
    ("wrong-phase", "msa_prefill_multishape.py", 1280),
    ("race", "nvfp4_gemm.py", 802),
    ("race", "dense_gemm_persistent_swiglu.py", 1384),
    ("early-exit", "kernel.py", 1625),
    ("early-exit", "kernel.py", 1749),
    ("early-exit", "tf32_hc_prenorm_gemm.py", 666),
    ("early-exit", "sparse_prefill_head64_phase1.py", 1009),
    ("early-exit", "sparse_prefill_head64_phase1.py", 1022),
    ("early-exit", "sparse_prefill_head128_phase1.py", 950),
    ("early-exit", "sparse_prefill_head128_phase1.py", 960),
    ("early-exit", "sparse_prefill_head128_small_topk_phase1.py", 641),
    ("early-exit", "sparse_decode_head64.py", 1027),
    ("early-exit", "kernel.py", 906),  # cudnn_sm100_bsa_backward_blk128
    ("race", "kernel.py", 203),  # cudnn_sm100_bsa_backward_blk64, as is the next
    ("race", "kernel.py", 822),
    ("race", "gdn_bprop_f16.py", 2730),
}
CPU_SECONDS = 300  # for one kernel, before it counts as hanging
T = TypeVar("T")


class Row(NamedTuple):
    name: str
    config: str
    time_us: float | None = None
    remark: str = ""  # why it is refused, or what its time leaves out
    is_broken: bool = False

    @property
    def published(self) -> float | None:
        return None if self.name in FITTED_ON else published_times(self.name).get(self.config)

    @property
    def error(self) -> float | None:
        return self.time_us / self.published - 1 if self.time_us and self.published else None


def attempt(name: str, config: str) -> Row:
    try:
        job = prepare(getattr(capture, name), {"config": config})
        run = job.simulate()
        as_text(run)
        checked = job.check()
    except InputError as error:
        return Row(name, config, remark=re.sub(r"/\S+/", "", str(error)))
    errors = {
        (found.code, Path(found.file or "").name, found.line): found.message
        for found in (*run.findings, *checked.findings)
        if found.severity == "error"
    }
    if new := [f"{key}: {said}" for key, said in errors.items() if key not in UPSTREAMS_ERRORS]:
        return Row(name, config, run.time_us, " ".join(new), is_broken=True)
    remarks = [f"{len(job.program.then) + 1} launches"] * bool(job.program.then)
    remarks += ["branches on data"] * any("tensor data" in note for note in run.notes)
    remarks += ["[a fault](checking.md#faults-in-upstream-kernels)"] * bool(errors)
    return Row(name, config, run.time_us, ", ".join(remarks))


def in_own_process(function: Callable[..., T], *args: str) -> T:
    """Forked, so that TVM and torch are loaded only once. Raises ChildProcessError if it dies."""

    def work() -> None:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        theirs.send(function(*args))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=work)
    process.start()
    process.join()
    if process.exitcode:
        raise ChildProcessError("hangs" if process.exitcode == -signal.SIGPROF else "crashes")
    return ours.recv()


def line(row: Row) -> str:
    if row.time_us is None:
        return f"| `{row.name}` | {row.remark.split('. Give them')[0].rstrip('.')} |"
    label = row.config if len(row.config) <= 36 else f"{row.config[:35]}…"
    known = f"{row.published:,.1f} | {row.error:+.0%}" if row.published else " | "
    return f"| `{row.name}` | `{label}` | {row.time_us:,.1f} | {known} | {row.remark} |"


def summary(rows: list[Row]) -> str:
    simulated = sum(row.time_us is not None for row in rows)
    errors = sorted(abs(row.error) for row in rows if row.error is not None)
    text = f"Of {len(rows)} kernels, {simulated} simulate."
    if errors:
        text += (
            f" Against the published times of {len(errors)} of them, the median error is\n"
            f"**{statistics.median(errors):.1%}** and the worst {errors[-1]:.0%}. "
            f"{sum(error <= 0.25 for error in errors)} are within 25%."
        )
    return text


def tables(rows: list[Row]) -> str:
    return "\n".join(
        [
            summary(rows),
            "\n| Kernel | `config` | Simulated, µs | Published, µs | Error | Remarks |",
            "|---|---|--:|--:|--:|---|",
            *(line(row) for row in rows if row.time_us is not None),
            "\n| Refused | What is missing, and where |\n|---|---|",
            *(line(row) for row in rows if row.time_us is None),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", metavar="KERNEL")
    parser.add_argument("--size", choices=("small", "medium", "large"), default="medium")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.write and (options.kernels or options.size != "medium"):
        parser.error("--write takes every kernel at the medium size")
    for name in set(options.kernels) - set(registry()):
        parser.error(f"tirx-kernels has no {name}")
    for module in ("torch._dynamo", "warpsight.sim.frontends.tirx.tracer"):  # each build needs them
        import_module(module)

    rows = []
    for name in options.kernels or registry():
        config = sized_label(name, options.size) or (*labels(name), "first")[0]
        try:
            rows.append(in_own_process(attempt, name, config))
        except ChildProcessError as error:
            rows.append(Row(name, config, None, f"It {error}.", is_broken=True))
        print(line(rows[-1]), flush=True)
    print(f"\n{summary(rows)}")
    if options.write:
        before, _, after = PAGE.read_text("utf-8").split(MARK)
        PAGE.write_text(f"{before}{MARK}\n\n{tables(rows)}\n\n{MARK}{after}", "utf-8")
    sys.exit(any(row.is_broken for row in rows))


if __name__ == "__main__":
    main()
