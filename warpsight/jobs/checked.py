"""The Run that the app and a saved page show. It is checked, so no fault hides behind a time."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from warpsight.jobs.build import Progress
from warpsight.jobs.prepare import Job
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run


class Unchecked(NamedTuple):
    """A simulation that can be shown while its check is still to come."""

    run: Run
    job: Job
    full: bool

    def checked(self) -> Run:
        """What `checked_run` would have given."""
        checked = self.job.check(self.full)
        return checked if checked.failed else _with_warnings(self.run, checked)


def checked_run(job: Job, full: bool = False, progress: Progress | None = None) -> Run:
    """The Run of `check` if that found an error, or else the simulation with check's warnings."""
    tell = progress or (lambda _: None)
    tell("Checking for hangs and races")
    checked = job.check(full)
    if checked.failed:
        return checked
    return _with_warnings(_simulated(job, full, tell), checked)


def simulated_first(job: Job, full: bool, progress: Progress) -> Unchecked | Run:
    """A simulation that fails is checked at once, because `check` names the cause better."""
    with suppress(InputError):
        if not (run := _simulated(job, full, progress)).failed:
            return Unchecked(run, job, full)
    return checked_run(job, full, progress)


def _simulated(job: Job, full: bool, progress: Progress) -> Run:
    progress("Simulating every SM" if full else "Running the model")
    return job.simulate(full)


def _with_warnings(run: Run, checked: Run) -> Run:
    known = {(found.kind, found.file, found.line) for found in run.findings}
    new = [found for found in checked.findings if (found.kind, found.file, found.line) not in known]
    findings = [*run.findings, *(replace(found, spans=()) for found in new)]  # of another Run
    return replace(run, findings=findings, coverage=checked.coverage)
