"""A distinct launch on the virtual GPU: simulated and checked once, however often it is made."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from warpsight.sim.check import check_program, with_findings_of
from warpsight.sim.engine.context import Branches, never
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.program import L2Contents, Program
from warpsight.sim.launch import Param
from warpsight.sim.results import blank_run
from warpsight.sim.run import Finding, Run
from warpsight.sim.simulation import simulate_program
from warpsight.sim.values.observation import STEERED

NOT_CHECKED = "Not checked for hangs and races."
Question = tuple[int, int, int, int]  # that a simulation asks of `Branches`


@dataclass
class DistinctLaunch:
    run: Run
    fault: Finding | None = None  # one that would have stopped the launch on a card
    refusal: str = ""  # why it has no time
    decisions: dict[Question, bool] = field(default_factory=dict)  # on which its time rests
    count: int = 0
    # What was simulated, and its time by what it finds in L2. `run` is of the first launch.
    timed: tuple[Program, GpuFile, Branches] | None = None
    times_us: dict[L2Contents, float | None] = field(default_factory=dict)

    def time_us(self, found: L2Contents) -> float | None:
        if self.fault or not self.timed:
            return None
        if found not in self.times_us:
            program, gpu, branches = self.timed
            again = simulate_program(replace(program, found=found), gpu, branches=branches)
            self.times_us[found] = again.time_us
        return self.times_us[found]

    def went_as(self, branches: Branches) -> bool:
        """Whether other inputs lead the simulated warps the same way."""
        return all(branches(*asked) == answer for asked, answer in self.decisions.items())


def judge(
    program: Program, gpu: GpuFile, params: dict[str, Param], branches: Branches | None
) -> DistinctLaunch:
    """`branches` come from the values, or are None if those were not computed."""
    decisions: dict[Question, bool] = {}

    def decide(*asked: int) -> bool:
        assert branches
        return decisions.setdefault(asked, branches(*asked))  # type: ignore[arg-type]

    policy = decide if branches and program.data_branches else never
    try:
        run = simulate_program(program, gpu, program.name, params, branches=policy)
    except InputError as error:
        return untimed(program, gpu, params, error)
    run.notes = [
        note.replace("decided by the caller", "decided by the values") for note in run.notes
    ]
    if program.observed:
        run.notes.append(STEERED)
    fault = next((found for found in run.findings if found.severity == "error"), None)
    timed, times_us = (program, gpu, policy), {program.found: run.time_us}
    launch = DistinctLaunch(run, fault, decisions=decisions, timed=timed, times_us=times_us)
    try:
        checked = check_program(program, gpu, program.name, params)
    except InputError as error:
        run.notes.append(f"{NOT_CHECKED} {error}")
        return launch
    launch.run = run = with_findings_of(run, checked)
    run.notes += [note for note in checked.notes if note not in run.notes]
    if not branches:  # with values, every access of the whole grid has been seen already
        errors = (found for found in run.findings if found.severity == "error")
        launch.fault = fault or next((found for found in errors if found.kind == "bounds"), None)
    return launch


def untimed(
    program: Program, gpu: GpuFile, params: dict[str, Param], error: InputError
) -> DistinctLaunch:
    """For a kernel that the timing model refuses. Its values can still be computed."""
    run = blank_run(program, gpu, program.name, params)
    run.notes.append(f"It has no time, and was not checked for hangs and races. {error}")
    return DistinctLaunch(run, refusal=run.notes[-1])


def with_fault(launch: DistinctLaunch, fault: Finding) -> DistinctLaunch:
    """Add what computing the values found, unless the check has said it already."""
    findings = launch.run.findings
    same = (f for f in findings if f.kind == fault.kind and f.severity == "error")
    if known := next(same, None):
        return DistinctLaunch(launch.run, known)
    return DistinctLaunch(replace(launch.run, findings=[fault, *findings]), fault)
