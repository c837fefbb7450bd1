"""Running a bundle. A child process launches the kernels. Only a hang or a crash replaces it."""

import argparse
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from warpsight.kernels.hardware.runner.faults import Failure, KernelFailure, Unfit
from warpsight.kernels.hardware.runner.layout import CONFIGURATIONS, MANIFEST

LAUNCH_SECONDS = 10.0
EVENTS, MAX_EVENTS = 2**16 - 1, 2**20 - 1  # in a warp's log
SET_UP_SECONDS = 300.0  # for all that is not the kernel: importing torch, the reference, cuDNN


@dataclass(frozen=True)
class Options:
    out: Path
    timeout: float = LAUNCH_SECONDS
    check_only: bool = False
    events: int = EVENTS
    only: str = "*"
    card: Callable[[Path], Any] | None = None  # opens the GPU; tests bring their own


@dataclass(frozen=True)
class TrialResult:
    name: str
    status: int  # 0 done, 1 the kernel has a fault, 2 this machine cannot run it
    message: str
    run_file: Path | None = None


def run_bundle(bundle: Path, options: Options) -> Iterator[TrialResult]:
    """One result a configuration, as each ends. Raises Unfit if none can run here."""
    if not 0 < options.events <= MAX_EVENTS:
        raise Unfit(f"--events must be from 1 to {MAX_EVENTS}, not {options.events}.")
    if not 0 < options.timeout <= 86400:
        raise Unfit(f"--timeout must be above 0 and at most a day, not {options.timeout:g} s.")
    found = sorted(path.parent for path in (bundle / CONFIGURATIONS).glob(f"*/{MANIFEST}"))
    waiting = [folder for folder in found if fnmatch(folder.name, options.only)]
    if not waiting:
        raise Unfit(f"None of the {len(found)} configurations in {bundle} is {options.only!r}.")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unfit(f"Cannot write to {options.out}: {error.strerror}.") from error
    context = multiprocessing.get_context("spawn")
    while waiting:
        pipe, childs_end = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(bundle, waiting, options, childs_end))
        child.start()
        childs_end.close()
        try:
            usable = True
            while waiting and usable:
                result, usable = _listen(pipe, waiting.pop(0).name, options.timeout)
                yield result
            if usable:
                child.join(SET_UP_SECONDS)  # a tool that is attached reports at a clean exit
        finally:
            child.kill()
            child.join()
            pipe.close()


def _listen(pipe: Connection, name: str, timeout: float) -> tuple[TrialResult, bool]:
    """The next result, and whether the child can go on."""
    launching = False
    while pipe.poll(timeout if launching else SET_UP_SECONDS):
        try:
            message = pipe.recv()
        except EOFError:
            status, when = (1, "during a launch") if launching else (2, "outside any launch")
            died = f"The process that runs the kernel died {when}."
            return TrialResult(name, status, died), False
        if isinstance(message, Failure):
            raise message
        if not isinstance(message, bool):
            result, usable = message
            return result, usable
        launching = message
    if not launching:
        return TrialResult(name, 2, f"Setting up took more than {SET_UP_SECONDS:g} s."), False
    hang = (
        f"The kernel hangs: a launch did not end within {timeout:g} s. `warpsight check` looks "
        "for the deadlock. If the kernel is only slow, raise --timeout."
    )
    return TrialResult(name, KernelFailure.status, hang), False


def _work(bundle: Path, folders: list[Path], options: Options, pipe: Connection) -> None:
    """The child. It sends whether a launch is under way, and then (result, can it go on)."""
    try:
        from warpsight.kernels.hardware.runner.card import Card

        card = (options.card or Card)(bundle)
    except (ImportError, RuntimeError, Unfit) as error:
        pipe.send(error if isinstance(error, Unfit) else Unfit(f"Cannot use the GPU: {error}"))
        return
    for folder in folders:
        result = _attempt(folder, card, options, pipe.send)
        usable = False
        with suppress(RuntimeError):  # after an illegal access, every CUDA call fails
            card.synchronize()
            usable = True
        pipe.send((result, usable))
        if not usable:
            return


def _attempt(
    folder: Path, card: Any, options: Options, watch: Callable[[bool], None]
) -> TrialResult:
    import torch

    from warpsight.kernels.hardware.runner.result import headline, in_words, verdict, write_run
    from warpsight.kernels.hardware.runner.trial import Trial

    name, run_file = folder.name, options.out / f"{folder.name}.run"
    try:
        torch.seed()
        if not options.check_only:
            run_file.unlink(missing_ok=True)  # an earlier time must not outlive a wrong result
        trial = Trial(folder, card, watch)
        trial.check()
        if options.check_only:
            return TrialResult(name, 0, verdict(trial.error, trial.checked_on))
        info, tables = trial.measure(options.events)
        info["notes"] = in_words(info) + info["notes"]
        write_run(run_file, info, tables)
        return TrialResult(name, 0, "\n  ".join([headline(info), *info["notes"]]), run_file)
    except Failure as failure:
        return TrialResult(name, failure.status, str(failure))
    except torch.OutOfMemoryError:
        too_large = f"The {card.name} is out of memory. Try a smaller size."
        return TrialResult(name, Unfit.status, too_large)
    except (RuntimeError, TypeError, ValueError) as error:  # from CUDA, or TVM's argument checks
        cause = " ".join(str(error).split("\n")[:2])[:400]
        return TrialResult(name, KernelFailure.status, f"The launch failed: {cause}")


def main() -> int:
    """The command line of a bundle: `python DIR`."""
    bundle = Path(sys.argv[0])
    bundle = bundle if bundle.is_dir() else bundle.parent
    parser = argparse.ArgumentParser(description="Check and time this bundle's kernels.")
    add = parser.add_argument
    add("--out", type=Path, default=bundle / "results", help="the folder for the run files")
    add("--only", default="*", metavar="GLOB", help="run the configurations with such a name")
    add("--check-only", action="store_true", help="time nothing, as under compute-sanitizer")
    add("--timeout", type=float, default=LAUNCH_SECONDS, help="seconds that a launch may take")
    add("--events", type=int, default=EVENTS, help="how many a warp's probe buffer must hold")
    status = 0
    try:
        for result in run_bundle(bundle, Options(**vars(parser.parse_args()))):
            label = "FAILED " if result.status else ""
            print(f"{label}{result.name}\n  {result.message}", flush=True)
            status = max(status, result.status)
    except Unfit as error:
        print(f"error: {error}", file=sys.stderr)
        return error.status
    return status
