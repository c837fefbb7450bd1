"""Every name that the docs of release 0.1 show can still be imported, wherever it lives now."""

import pkgutil
import runpy
from importlib import import_module

import pytest

from warpsight.sim.run import Run

RELEASED = {
    "warpsight": "InputError Launch Run Tensor TensorMap check compare load simulate",
    "warpsight.kernels.blackwell.parts": "gemm_launch load_tile store_tile sync_cta",
    "warpsight.kernels.blackwell.sizes": "TILE_K TILE_M operand_bytes",
    "warpsight.kernels.references": "attention matmul",
    "warpsight.sim.analysis.state.sm": "sm_state",
    "warpsight.sim.analysis.state.story": "story",
    "warpsight.sim.formats.perfetto": "write_perfetto",
    "warpsight.sim.launch": "Launch Tensor TensorMap",
    "warpsight.sim.teaching.correction": "branches_from",
    "warpsight.sim.teaching.softmax": "walk",
    "warpsight.viz.browser": "pack script",
    "warpsight.viz.headline": "headline",
    "warpsight.viz.machine": "player",
    "warpsight.viz.session": "current_run switch_to",
    "warpsight.viz.text": "notice tag",
    "warpsight.viz.timeline": "timeline",
}
SCENES = "Attention Compare Deadlock Ladder Mbarrier Pipeline Roofline Softmax Tiling"


@pytest.mark.parametrize("module", RELEASED)
def test_a_module_still_has_its_names(module):
    found = import_module(module)
    assert [name for name in RELEASED[module].split() if not hasattr(found, name)] == []


def test_the_welcome_run_is_still_written_by_its_command(monkeypatch):
    saved = []
    monkeypatch.setattr(Run, "save", lambda run, path: saved.append((run.kernel, path.name)))
    runpy.run_path(import_module("warpsight.viz.welcome").__file__, run_name="__main__")
    assert saved == [("gemm-step7", "welcome.run")]


@pytest.mark.video
@pytest.mark.parametrize("name", SCENES.split())
def test_a_scene_is_still_where_manim_is_told_to_find_it(name):
    scene = pkgutil.resolve_name(f"warpsight.scenes.{name.lower()}:{name}")
    assert issubclass(scene, pkgutil.resolve_name("warpsight.scenes.lecture:Lecture"))
    assert scene.topic == name.lower()
