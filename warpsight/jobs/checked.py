"""The Run that the app and a saved page show. It is checked, so no fault hides behind a time."""

from msgspec.structs import replace

from warpsight.jobs.build import Progress
from warpsight.jobs.prepare import Job
from warpsight.sim.run import Run


def checked_run(job: Job, full: bool = False, progress: Progress | None = None) -> Run:
    """The Run of `check` if that found an error, or else the simulation with check's warnings."""
    tell = progress or (lambda _: None)
    tell("Checking for hangs and races")
    checked = job.check(full)
    if checked.failed:
        return checked
    tell("Simulating every SM" if full else "Running the model")
    run = job.simulate(full)
    known = {(found.kind, found.file, found.line) for found in run.findings}
    new = [found for found in checked.findings if (found.kind, found.file, found.line) not in known]
    run.findings = [*run.findings, *(replace(found, spans=()) for found in new)]  # of another Run
    return replace(run, coverage=checked.coverage)
