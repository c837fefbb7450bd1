"""The Run that the app and a saved page show. It is checked, so no fault hides behind a time."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from warpsight.jobs.build import Progress
from warpsight.jobs.prepare import Job
from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.check import with_findings_of
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run


class Unchecked(NamedTuple):
    """A simulation that can be shown while its check is still to come."""

    run: Run
    job: Job
    full: bool

    def checked(self) -> Run:
        """What `checked_run` would have given."""
        return _merged(self.run, self.job.check(self.full))


def checked_run(job: Job, full: bool = False, progress: Progress | None = None) -> Run:
    """The simulation with check's warnings, or after an error, check's Run with its time if any."""
    tell = progress or (lambda _: None)
    tell("Checking for hangs and races")
    checked = job.check(full)
    if _would_stop(checked):
        return checked
    try:
        return _merged(_simulated(job, full, tell), checked)
    except InputError:
        if checked.failed:  # the fault may be why it cannot be timed, so that comes first
            return checked
        raise


def simulated_first(job: Job, full: bool, progress: Progress) -> Unchecked | Run:
    """A simulation that fails is checked at once, because `check` names the cause better."""
    with suppress(InputError):
        if not (run := _simulated(job, full, progress)).failed:
            return Unchecked(run, job, full)
    return checked_run(job, full, progress)


def _simulated(job: Job, full: bool, progress: Progress) -> Run:
    progress("Simulating every SM" if full else "Running the model")
    return job.simulate(full)


def _would_stop(checked: Run) -> bool:
    """Whether the launch would never end on a card, or crash."""
    errors = (found for found in checked.findings if found.severity == "error")
    return any(found.kind in ("deadlock", "bounds") for found in errors)


def _merged(run: Run, checked: Run) -> Run:
    return _with_time(checked, run) if checked.failed else with_findings_of(run, checked)


def _with_time(checked: Run, run: Run) -> Run:
    """The tables stay those of the check, because they show the fault."""
    if run.failed or _would_stop(checked):
        return checked
    note = (
        "The time is that of the kernel as it stands, and mending the fault may change it. "
        f"{verdict(run, diagnose(run))[0]} A plain `warpsight simulate` gives the reasons."
    )
    return replace(
        checked,
        time_us=run.time_us,
        flops=run.flops,
        useful_flops=run.useful_flops,
        tensor_utilization=run.tensor_utilization,
        notes=[note, *checked.notes],
    )
