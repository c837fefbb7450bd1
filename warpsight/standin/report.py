"""What the virtual GPU says at the end: a line for each distinct launch, and its findings."""

import textwrap
from collections.abc import Sequence

from warpsight.sim.analysis.reports.expected_error import error_to_expect
from warpsight.sim.analysis.reports.text import WIDTH, finding_lines, printable
from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.wording import (
    check_verdict,
    counted,
    microseconds,
    tflops_figure,
    three_digits,
)
from warpsight.sim.errors import KernelError
from warpsight.sim.run import Run
from warpsight.standin.launches import NOT_CHECKED, DistinctLaunch

MAX_SHAPES = 4  # enough to tell the launches of one kernel apart
MAX_WARNINGS = 3
TOLD = "It failed with the error above."
# How the notes start that a reader must see beside the time and the verdict.
_CAVEATS = NOT_CHECKED, "The time may be", "Conditions on tensor data are taken as false"


def launches_as_text(
    launches: Sequence[DistinctLaunch], first: int = 0, printed: BaseException | None = None
) -> str:
    """They are numbered from `first`. What the exception `printed` has said is not repeated."""
    if not launches:
        return "warpsight: No kernel was launched."
    lines = [f"warpsight: {counted(len(launches), 'distinct launch', 'distinct launches')}"]
    for number, launch in enumerate(launches, first):
        lines.append(f"{number}. {_heading(launch)}")
        lines += _indented(_outcome(launch))
        is_told = isinstance(printed, KernelError) and printed.finding is launch.fault
        lines += _indented(TOLD) if is_told else _findings(launch.run)
    timed = (launch.run for launch in launches if not launch.fault)
    for caveat in dict.fromkeys(map(error_to_expect, timed)):
        lines += textwrap.wrap(caveat, WIDTH)
    return printable("\n".join(lines))


def _heading(launch: DistinctLaunch) -> str:
    run = launch.run
    shapes = [f"{name}{list(tensor.shape)}" for name, tensor in run.tensors.items()]
    shapes[MAX_SHAPES:] = ["…"] if shapes[MAX_SHAPES:] else []
    figures = [counted(launch.count, "launch", "launches")]
    figures.append("no time" if launch.fault or run.time_us is None else microseconds(run))
    if run.tflops and not launch.fault:
        figures.append(f"{tflops_figure(run.tflops)} TFLOP/s")
    return f"{' '.join([run.title, *shapes])}: {' · '.join(figures)}  [{run.origin}]"


def _outcome(launch: DistinctLaunch) -> str:
    run = launch.run
    if launch.refusal:
        return launch.refusal
    caveats = [note for note in run.notes if note.startswith(_CAVEATS)]
    checked = [check_verdict(run)] if run.coverage and not run.failed else []
    if others := [time for time in [*launch.times_us.values()][1:] if time]:
        caveats.append(
            f"That is the first launch. Later ones found other data in L2, which is estimated, and "
            f"the fastest of them took {three_digits(min(others))} µs."
        )
    return " ".join([*verdict(run, diagnose(run))[:1], *checked, *caveats])


def _findings(run: Run) -> list[str]:
    """Every error, and the first warnings."""
    errors = [found for found in run.findings if found.severity == "error"]
    shown = run.findings[: len(errors) + MAX_WARNINGS]
    lines = [line for found in shown for line in finding_lines(found)]
    if left_out := len(run.findings) - len(shown):
        lines.append(f"And {counted(left_out, 'more warning')}, which the launch's run holds.")
    return lines


def _indented(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent="   ", subsequent_indent="   ")
