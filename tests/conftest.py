import compileall
import os
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

import warpsight
from warpsight.jobs import builder
from warpsight.sim.frontends.tirx.frames import remember_frame_sources

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
remember_frame_sources()  # many tests build kernels in their own process


def pytest_configure(config):
    """One cache for all workers, apart from the user's unless WARPSIGHT_CACHE names one."""
    if "WARPSIGHT_CACHE" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="warpsight-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["WARPSIGHT_CACHE"] = folder.name
    # The tests start hundreds of processes. Spare each its compiling, and its idle BLAS threads.
    for package in Path(warpsight.__file__).parent.glob("*/__init__.py"):
        compileall.compile_dir(package.parent, quiet=True)
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if builder.SHARED not in os.environ:  # and spare them the loading of TVM
        stack = ExitStack()
        config.add_cleanup(stack.close)
        private = stack.enter_context(tempfile.TemporaryDirectory(prefix="warpsight-"))
        stack.enter_context(builder.shared(Path(private, "builder")))


def pytest_runtest_setup(item):
    if item.get_closest_marker("video") and not find_spec("manim"):
        pytest.skip("needs the video extra: make video-install")
    if item.get_closest_marker("triton") and not find_spec("triton"):
        pytest.skip("needs the triton extra: make test-triton")
