"""The Stalls and What-if pages in a real browser, held against the Run."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

import warpsight
from tests import pipelines
from tests.pipelines import run_pipeline, wait
from tests.programs import init, on_warp, op, play, shared
from tests.viz.test_app_in_browser import MARKUP, upload, view
from warpsight.sim.analysis.wording import rounded
from warpsight.sim.formats import runfile
from warpsight.sim.ir.ops import BarSync, MbarrierArrive

pytestmark = pytest.mark.browser

LIT = "Array.from(view.items.lit, (item) => item >= 0 && view.items.trackOf(item).lane.name)"


def open_run(page, run):
    upload(page, runfile.to_bytes(run))
    expect(page.locator(".ws-kernel")).to_have_text(run.kernel)
    page.keyboard.press("Escape")


def test_the_stalls_of_a_slow_run_and_of_a_stuck_one(page, url):
    run = run_pipeline(stages=2)
    run.sources = {"scenario.py": pipelines.SOURCE.replace("full.wait()", MARKUP)}
    summary = run.summary()
    page.goto(f"{url}/stalls")
    expect(page.locator(".ws-verdict")).to_be_visible()
    open_run(page, run)
    expect(page.locator(".ws-verdict")).to_contain_text("bound by load latency")
    latency = page.locator(".ws-breakdown tr", has_text="load latency")
    expect(latency).to_contain_text(rounded(summary["breakdown"]["load latency"]))
    expect(page.get_by_test_id("stVegaLiteChart")).to_contain_text("HBM")
    line = page.locator(".ws-source tr", has_text=MARKUP)
    expect(line).to_contain_text(rounded(summary["stalls"][0]["cost"]))
    expect(page.locator(".timeline")).to_contain_text("writer")
    assert {"TMA loads", "Tensor core", "mma", "loader"} <= set(view(page, LIT))
    assert view(page, "view.axis.length") < run.cycles

    def wait_then_signal(mine, other):
        return wait(mine, 0), op(MbarrierArrive, shared(other), 1, 0)

    setup = on_warp(0, init(0, 32), init(8, 32)), op(BarSync, 0, 0)
    body = on_warp(0, *wait_then_signal(0, 8)), on_warp(1, *wait_then_signal(8, 0))
    stuck = play(*setup, *body, warps=2, roles={"hen": [0], "egg": [1]})
    open_run(page, replace(stuck, kernel="stuck"))
    expect(page.locator(".ws-stuck tbody tr")).to_have_count(2)
    expect(page.locator(".timeline")).to_contain_text("hen")
    assert sorted(view(page, LIT)) == ["egg", "hen"]
    assert sorted(view(page, "view.items.arrows")) == [[0, 1], [1, 0]]


@pytest.mark.slow
def test_what_if_shows_what_a_simulation_of_that_change_gives(page, url):
    rate = warpsight.simulate("gemm-step1").gpu["shared_rate"]
    page.goto(f"{url}/what-if?kernel=gemm-step1")
    page.get_by_role("button", name="Try each change").click()
    faster = warpsight.simulate("gemm-step1", settings={"shared_rate": 2 * rate})
    row = page.locator(".ws-what-if tr", has_text="shared-memory rate × 2")
    expect(row).to_contain_text(rounded(faster.cycles))

    page.locator("[class*='st-key-apply-shared-memory'] button").click()
    expect(page.locator(".ws-figures")).to_contain_text(rounded(faster.cycles))
    expect(page.get_by_role("button", name="Applied")).to_have_count(1)
    expect(row).to_contain_text(rounded(faster.cycles))  # the table stays
    page.go_back()
    expect(page.get_by_role("button", name="Applied")).to_have_count(0)
    page.reload()
    expect(row).to_contain_text(rounded(faster.cycles))

    open_run(page, run_pipeline(steps=2))
    expect(page.locator(".ws-note")).to_contain_text("from a file")
    expect(page.locator(".ws-what-if")).to_have_count(0)
