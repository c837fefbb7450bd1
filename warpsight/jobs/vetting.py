"""Is a faster kernel still the same kernel? It must pass `check`, and compute the right values.

A warning counts against a change only if the unchanged kernel does not have it.
Values are computed at a small shape. They are held against the unchanged kernel's, which needs no
reference, and by `verify` against the reference where there is one.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from warpsight.jobs import builder
from warpsight.jobs.build import build, with_tvm
from warpsight.jobs.knobs import Knobs, Values
from warpsight.jobs.lookup import look_up
from warpsight.jobs.prepare import Job
from warpsight.jobs.trials import Trials, Variant
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.analysis.wording import kind_and_place, listed
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param
from warpsight.sim.params import spell_call
from warpsight.sim.run import Finding

SMALL_SIZES = (512, 1024, 2048)  # the first limit on a size that both kernels accept is used
Params = dict[str, Param]
Checked = tuple[list[Finding], list[str]]  # and what was not looked at


class _Fault(Exception):
    """Why a change cannot be recommended."""


@dataclass
class Vetting:
    knobs: Knobs
    trials: Trials
    own_error: str | None = None  # of the unchanged kernel, so that no change is to blame for it

    def of(self, values: Values) -> tuple[bool, str]:
        """Whether the kernel passes with these values, and what was found, in words."""
        job = self.trials.job(Variant(values))
        tests = [partial(self._compare, values), partial(self._check, job)]
        if job.program.outputs:  # without them it can have no reference
            tests.insert(0, partial(self._verify, values))
        try:
            *of_values, checked = self.trials.at_once(tests)
        except _Fault as fault:
            return False, str(fault)
        return True, f"It {listed(filter(None, [checked, *of_values]))}."

    @cached_property
    def _own_findings(self) -> list[Finding]:
        """The unchanged kernel's. It is checked only once a change has a finding."""
        return _checked(self.trials.job(Variant()))[0]

    def _check(self, job: Job) -> str:
        findings, gaps = _checked(job)
        if error := _first_error(findings):
            self.own_error = _first_error(self._own_findings)
            raise _Fault(f"It does not pass check: {error}")
        for found in findings:
            if not any(_rule_and_line(own) == _rule_and_line(found) for own in self._own_findings):
                raise _Fault(f"Check has a new warning about it: {_in_brief(found)}")
        unseen = f" (not checked: {'; '.join(gaps)})" if gaps else ""
        return f"passes check{' with no new warning' * bool(findings)}{unseen}"

    def _verify(self, values: Values) -> str:
        run = self.knobs.run
        for shape in self._small_shapes():
            work = partial(_verified, self.knobs.kernel, {**run.params, **shape, **values}, run.gpu)
            with suppress(InputError):
                status, error = with_tvm(work, f"Verifying {run.kernel}", torch=True)
                if error:
                    raise _Fault(f"It does not pass verify{_at(shape)}: {error}")
                return "passes verify" * (status == "right")
        return "could not be verified at any small shape"

    def _compare(self, values: Values) -> str:
        gpu, why = self.knobs.run.gpu, ""
        assert gpu
        for shape in self._small_shapes():
            try:
                programs = self._decoded(shape), self._decoded({**shape, **values})
                work = partial(_difference, *programs, gpu)
                difference = builder.call(work, "Computing the values", [__name__])
            except InputError as refusal:
                why = str(refusal).partition(". ")[0].rstrip(".")
                continue
            if difference:
                raise _Fault(f"It computes other values than before{_at(shape)}: {difference}")
            return f"computes the same values as before{_at(shape)}"
        return f"was not tested for wrong values ({why})"

    def _decoded(self, values: Params) -> Program:
        run = self.knobs.run
        assert run.gpu
        request = look_up(self.knobs.kernel, {**run.params, **values})
        if request.launch or run.longest_launch:
            raise InputError("The workload has several launches.")
        return build(request.target, request.params, run.gpu.arch, decoded=True)

    def _small_shapes(self) -> Iterator[Params]:
        entry = CATALOGUE.get(self.knobs.kernel)
        shapes: list[Params] = [dict(entry.small)] if entry and entry.small else []
        for limit in SMALL_SIZES:
            sizes = {name: _halved_to(size, limit) for name, size in self.knobs.sizes.items()}
            shapes.append({n: size for n, size in sizes.items() if size != self.knobs.sizes[n]})
        shapes.append({})
        return (shape for number, shape in enumerate(shapes) if shape not in shapes[:number])


def _checked(job: Job) -> Checked:
    try:
        return builder.call(partial(_findings, job), f"Checking {job.name}", [__name__])
    except InputError as refusal:
        raise _Fault(f"It cannot be checked: {refusal}") from refusal


def _first_error(findings: list[Finding]) -> str | None:
    return next((_in_brief(found) for found in findings if found.severity == "error"), None)


def _in_brief(found: Finding) -> str:
    return f"{kind_and_place(found)}: {found.message.splitlines()[0]}"


def _rule_and_line(found: Finding) -> tuple[object, ...]:
    """The message may differ in a count or an address, which change with the stages."""
    return found.kind, found.code, found.file, found.line


def _halved_to(size: int, limit: int) -> int:
    while size > limit and size % 2 == 0:
        size //= 2
    return size


def _at(shape: Params) -> str:
    return spell_call(" at", shape) if shape else ""


# These run in the builder's forks.


def _findings(job: Job, _: builder.Progress) -> Checked:
    run = job.check()
    return run.findings, run.coverage.gaps if run.coverage else []


def _verified(
    kernel: str, params: Params, gpu: GpuFile | None, _: builder.Progress
) -> tuple[str, str | None]:
    from warpsight.jobs.verify import verify

    run = verify(kernel, params, gpu)
    assert run.verification
    return run.verification.status, _first_error(run.findings)


def _difference(before: Program, after: Program, gpu: GpuFile, _: builder.Progress) -> str | None:
    from warpsight.sim.values.twins import first_difference

    return first_difference(before, after, gpu)
