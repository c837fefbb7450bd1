from dataclasses import replace
from functools import cache, cached_property

import pytest

from warpsight.jobs.prepare import Job, prepare
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.scenes.course import COURSE
from warpsight.scenes.script import shipped
from warpsight.scenes.subject import Subject, open_subject
from warpsight.sim.frontends.tirx.target import load_launch


@cache
def _traced_here(kernel, **params):
    """Quicker than by name, which starts a process and loads TVM for each kernel."""
    entry = CATALOGUE[kernel]
    return prepare(lambda: load_launch(entry.factory, params), {}, entry.gpu)


class SimulatedOnce(Job):
    """A scene is built in each language, and its runs are the same in all of them."""

    @cached_property
    def run(self):
        return super().simulate()

    def simulate(self, **options):
        return super().simulate(**options) if options else self.run


_JOBS = {}


class QuickSubject(Subject):
    def other(self, kernel, /, **params):
        key = kernel, id(self.run.gpu), *sorted(params.items())  # the job keeps that GPU alive
        if key not in _JOBS:
            job = replace(self._prepared(kernel, params), gpu=self.run.gpu)
            _JOBS[key] = SimulatedOnce(**vars(job))
        return _JOBS[key]

    def _prepared(self, kernel, params):
        if not kernel.startswith(("gemm-step", "bug-")):  # other tests have these in the cache
            return super().other(kernel, **params)
        params = CATALOGUE[kernel].complete(params)
        return replace(_traced_here(kernel, **params), name=kernel, params=params)


@pytest.fixture(scope="session")
def lecture():
    """A scene's subject and storyboard, by default for its own kernel."""

    simulated = cache(lambda name: open_subject(name, {}))  # several scenes share a kernel

    @cache
    def build(scene, name=None, language="en"):
        opened = simulated(name or COURSE[scene].default)
        assert COURSE[scene].fits(opened.run)
        subject = QuickSubject(opened.run, opened.kernel, say=shipped(scene, language))
        return subject, COURSE[scene].storyboard(subject)

    return build
