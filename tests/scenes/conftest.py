from dataclasses import replace
from functools import cache

import pytest

from warpsight.jobs.prepare import prepare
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


class QuickSubject(Subject):
    def other(self, kernel, /, **params):
        if not kernel.startswith(("gemm-step", "bug-")):  # other tests have these in the cache
            return super().other(kernel, **params)
        params = CATALOGUE[kernel].complete(params)
        return replace(_traced_here(kernel, **params), name=kernel, params=params, gpu=self.run.gpu)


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
