"""What the virtual GPU says at the end: a line for each distinct launch, and its findings."""

import textwrap
from collections.abc import Sequence

from warpsight.sim.analysis.reports.text import WIDTH, finding_lines, printable
from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.wording import counted
from warpsight.standin.launches import DistinctLaunch

MAX_SHAPES = 4  # enough to tell the launches of one kernel apart


def launches_as_text(launches: Sequence[DistinctLaunch], first: int = 0) -> str:
    """They are numbered from `first`."""
    if not launches:
        return "warpsight: No kernel was launched."
    lines = [f"warpsight: {counted(len(launches), 'distinct launch', 'distinct launches')}"]
    for number, launch in enumerate(launches, first):
        lines.append(f"{number}. {_heading(launch)}")
        lines += textwrap.wrap(
            _outcome(launch), WIDTH, initial_indent="   ", subsequent_indent="   "
        )
        lines += [f"   {line}" for found in launch.run.findings for line in finding_lines(found)]
    return printable("\n".join(lines))


def _heading(launch: DistinctLaunch) -> str:
    run = launch.run
    shapes = [f"{name}{list(tensor.shape)}" for name, tensor in run.tensors.items()]
    shapes[MAX_SHAPES:] = ["…"] if shapes[MAX_SHAPES:] else []
    figures = [counted(launch.count, "launch", "launches")]
    figures.append("no time" if launch.fault or run.time_us is None else f"{run.time_us:,.2f} µs")
    if run.tflops and not launch.fault:
        figures.append(f"{run.tflops:,.1f} TFLOP/s")
    return f"{' '.join([run.title, *shapes])}: {' · '.join(figures)}  [{run.origin}]"


def _outcome(launch: DistinctLaunch) -> str:
    run = launch.run
    if launch.refusal:
        return f"It has no time, and was not checked for hangs and races. {launch.refusal}"
    sentences = verdict(run, diagnose(run))[:1]
    unchecked = [note for note in run.notes if note.startswith("Not checked for")]
    return " ".join([*sentences, *(unchecked or ([] if run.findings else ["No fault found."]))])
