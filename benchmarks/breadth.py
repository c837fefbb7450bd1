"""Every kernel of tirx-kernels: how near is its time to the published one, and is its result right?

    python benchmarks/breadth.py [--values] [--write] [--resume] [--size SIZE] [KERNEL ...]

Each kernel is simulated, checked and analysed in the configuration that the package's suite calls
medium, or in a smaller one if that is past a limit. With --values its own test is run instead.

--write keeps each kernel's row in benchmarks/data as soon as it is known, and makes
docs/upstream-results.md from all the rows. --resume passes over the kernels whose row was made by
the code as it is now. The exit status is 1 if a kernel crashes, hangs, or gets an error or a wrong
result that is not known.
"""

import argparse
import multiprocessing
import re
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import own_tests
from breadth_results import (
    FAULT,
    ON_VALUES,
    OURS,
    UPSTREAMS,
    Timed,
    Verified,
    keep,
    rows_of,
    summary,
    write_page,
)
from references import REFERENCES

from warpsight import InputError
from warpsight.jobs import steered
from warpsight.jobs.cache import code_digest
from warpsight.jobs.prepare import Job
from warpsight.kernels.upstream.capture import capture_launch
from warpsight.kernels.upstream.registry import labels, registry, sized_label
from warpsight.sim.analysis.reports.text import as_text
from warpsight.sim.frontends.tirx.names import watching_allocations
from warpsight.sim.gpu import load_gpu

# Errors that `check` is right to report, as (code, file, line). docs/checking.md explains each.
UPSTREAMS_ERRORS = {
    ("wrong-phase", "msa_prefill_multishape.py", 1280),
    ("wrong-phase", "mla_dsv4_multishape.py", 363),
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
    ("race", "gdn_cp_prefill_sm100.py", 911),
    ("tmem-wait", "gdn_cp_prefill_sm100.py", 709),
    ("race", "gdn_bprop_f16.py", 2730),
    ("partial-warp", "sparse_atten_fwd.py", 1607),
    ("partial-warp", "sparse_atten_fwd_nvfp4_kv.py", 1782),
    ("race", "topk_radix.py", 29),
    ("lane-race", "topk_radix.py", 29),
}
# For each kernel whose test fails: whose fault that is, and why.
WRONG_RESULTS: dict[str, str] = {}
CPU_SECONDS = 600  # for one kernel, before it counts as hanging
VALUES_SECONDS = 180  # for one test, before it counts as too large
T = TypeVar("T")


def attempt(name: str, config: str) -> Timed:
    gpu, params, target = load_gpu("b200"), {"config": config}, f"{steered.REGISTRY}:{name}"
    try:
        with watching_allocations() as buffers:
            launch = capture_launch(name, config)
        program = steered.trace_target(target, params, launch, gpu.arch, buffers, lambda _: None)
        job = Job(name, {**params}, program, gpu)
        run = job.simulate()
        as_text(run)
        checked = job.check()
    except InputError as error:
        return Timed(name, config, remark=without_folders(str(error)))
    errors = {
        (found.code, Path(found.file or "").name, found.line): found.message
        for found in (*run.findings, *checked.findings)
        if found.severity == "error"
    }
    row = Timed(name, config, run.time_us and round(run.time_us, 3), has_mmas=bool(run.flops))
    if new := [f"{key}: {said}" for key, said in errors.items() if key not in UPSTREAMS_ERRORS]:
        return row._replace(remark=" ".join(new), is_broken=True)
    remarks = [f"{len(program.then) + 1} launches"] * bool(program.then)
    if steered.ON_VALUES in run.notes:
        remarks.append(ON_VALUES)
    elif any("tensor data" in note for note in run.notes):
        remarks.append("branches on data")
    remarks += [FAULT] * bool(errors)
    return row._replace(remark=", ".join(remarks))


def timed(name: str, size: str) -> Timed:
    config = sized_label(name, size) or (*labels(name), "first")[0]
    try:
        row = in_own_process(attempt, name, config)
        for smaller in (sized_label(name, "small"), None):
            if row.time_us is None and "Use a smaller" in row.remark and smaller != row.config:
                config = smaller or in_own_process(own_tests.smallest_label, name)
                row = in_own_process(attempt, name, config)
    except (ChildProcessError, TimeoutError) as error:
        return Timed(name, config, None, f"It {error}.", is_broken=True)
    return row


def verified(name: str) -> Verified:
    try:
        outcome = in_own_process(own_tests.verify, name, seconds=VALUES_SECONDS)
    except TimeoutError as error:
        return Verified(name, "", own_tests.TOO_LARGE, f"Its test {error}.")
    except ChildProcessError as error:
        return Verified(name, "", own_tests.CANNOT_RUN, f"Its test {error}.", is_broken=True)
    config, verdict, remark = outcome
    row = Verified(name, config, verdict, without_folders(remark))
    if verdict in (own_tests.RIGHT, own_tests.WRONG):
        is_ours = name in REFERENCES and REFERENCES[name].is_ours
        row = row._replace(reference=OURS if is_ours else UPSTREAMS)
    if verdict == own_tests.WRONG and name in WRONG_RESULTS:
        return row._replace(remark=WRONG_RESULTS[name])
    return row._replace(is_broken=verdict == own_tests.WRONG)


def without_folders(message: str) -> str:
    return " ".join(re.sub(r"/\S+/", "", message).split(". Give them")[0].split())


def in_own_process(function: Callable[..., T], *args: str, seconds: int = CPU_SECONDS) -> T:
    """Forked, so that TVM and torch are loaded only once. Raises ChildProcessError if it dies."""

    def work() -> None:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        theirs.send(function(*args))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=work)
    process.start()
    process.join()
    if process.exitcode == -signal.SIGPROF:
        raise TimeoutError(f"takes more than {seconds} s of a CPU")
    if process.exitcode:
        raise ChildProcessError("crashes")
    return ours.recv()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", metavar="KERNEL")
    parser.add_argument("--size", choices=("small", "medium", "large"), default="medium")
    for flag in ("--values", "--write", "--resume"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    if options.size != "medium" and (options.write or options.resume or options.values):
        parser.error("--size goes with no other option")
    for name in set(options.kernels) - set(registry()):
        parser.error(f"tirx-kernels has no {name}")
    import_module("torch._dynamo")  # each build needs it

    code, kept, rows = code_digest()[:8], rows_of(Verified if options.values else Timed), []
    for name in options.kernels or registry():
        if options.resume and name in kept and kept[name].code == code:
            rows.append(kept[name])
            continue
        rows.append(verified(name) if options.values else timed(name, options.size))
        print(rows[-1].line, flush=True)
        if options.write:
            keep(rows[-1]._replace(code=code))
            write_page()
    if not options.values:
        print(f"\n{summary(rows)}")
    sys.exit(any(row.is_broken for row in rows))


if __name__ == "__main__":
    main()
