"""The Compare page, in a real browser. What is on screen is held against `warpsight.compare`."""

import gzip
import re

import pytest
from playwright.sync_api import expect

import warpsight
from tests.ring_run import SOURCE, ring_run
from tests.traces import RANGES, iket
from tests.viz.test_app_in_browser import MARKUP, expect_error
from warpsight.sim.analysis.wording import rounded
from warpsight.sim.formats import runfile

pytestmark = pytest.mark.browser


def open_compare(page, url):
    page.goto(f"{url}/compare?run=h100-gemm-starved")
    expect(page.locator(".timeline")).to_have_count(2)


def windows(page):
    """The cycle at the left edge of each timeline, and how many pixels 1,000 cycles take."""
    code = "all => all.map(({view}) => [view.axis.from, view.x(1000) - view.x(0)])"
    return page.locator(".timeline").evaluate_all(code)


def choose(page, box, text):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    field = page.get_by_role("combobox", name=box)
    field.hover()  # so that it has scrolled first: scrolling closes the list
    field.click()
    page.get_by_role("option", name=text, exact=True).click()


def test_a_recording_and_its_simulation_zoom_together(page, url):
    found = warpsight.compare("h100-gemm-starved")
    open_compare(page, url)
    expect(page.locator(".timeline .corner")).to_have_text(
        ["cycles, measured", "cycles, simulated"]
    )
    totals = page.locator(".ws-compared").first
    for figure in (f"{found.cycles.first:,}", rounded(found.cycles.second)):
        expect(totals).to_contain_text(figure)

    (_, before), _ = windows(page)
    page.locator(".timeline canvas").last.press("+")
    upper, lower = windows(page)
    assert upper == lower
    assert upper[1] == pytest.approx(1.5 * before)

    choose(page, "Run B", "h100-gemm-deep")
    expect(page.locator(".timeline .corner")).to_have_text(["cycles, measured"] * 2)
    page.get_by_role("button", name="Go to the first drift").click()
    assert windows(page)[0][1] > 10 * before


def test_an_uploaded_trace_asks_for_its_launch_and_its_names_stay_text(page, url):
    open_compare(page, url)
    page.get_by_role("button", name="Open run").click()
    data = gzip.compress(iket(RANGES, {(0, 0): [(MARKUP, 0, 50)]}))
    file = {"name": "t.json.gz", "mimeType": "application/gzip", "buffer": data}
    page.locator("input[type=file]").set_input_files(file)
    expect_error(page, "holds 2 launches")

    page.keyboard.press("Escape")
    launch = page.get_by_test_id("stMain").get_by_label("Launch", exact=True)
    launch.fill("1")
    launch.press("Enter")
    expect_error(page, "not in the catalogue")
    choose(page, "Run B", "t.json.gz, launch 1 · 0.05 µs measured")
    expect(page.locator(".ws-compared").last).to_contain_text(MARKUP)
    expect(page.locator(".ws-compared img")).to_have_count(0)


def test_two_files_of_one_kernel_opened_on_another_page_are_before_and_after(page, url):
    def upload(name, run):
        page.get_by_role("button", name="Open run").click()
        file = {"name": name, "mimeType": "application/zip", "buffer": runfile.to_bytes(run)}
        page.locator("input[type=file]").set_input_files(file)
        expect(page.get_by_role("combobox", name="Runs of this tab")).to_have_value(name)
        page.keyboard.press("Escape")

    def expect_chosen(*names):
        for box, name in zip(("Run A", "Run B"), names, strict=True):
            expect(page.get_by_role("combobox", name=box)).to_have_value(re.compile(f"^{name}"))

    page.goto(f"{url}/timeline?run=h100-gemm-starved")
    upload("before.run", ring_run(20))
    upload("after.run", ring_run(20, sources={"kernels/ring.py": f"{SOURCE}\n{MARKUP}"}))
    page.get_by_role("link", name="Compare").click()
    expect_chosen("before.run", "after.run")
    expect(page.locator(".ws-added").last).to_contain_text(MARKUP)
    expect(page.locator(".timeline .name", has_text="Tensor core")).to_have_count(2)

    choose(page, "Run A", "h100-gemm-deep")
    expect(page).to_have_url(re.compile("a=h100-gemm-deep"))
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".timeline")).to_have_count(1)
    page.get_by_role("link", name="Compare").click()
    expect_chosen("h100-gemm-deep", "after.run")
    upload("later.run", ring_run(10))
    expect_chosen("after.run", "later.run")


def test_no_page_calls_a_traces_nanoseconds_cycles(page, serve, tmp_path):
    (trace := tmp_path / "t.json").write_bytes(iket())
    page.goto(serve(str(trace)))
    expect(page.locator(".player")).to_contain_text("ns/s")
    page.get_by_role("link", name="Stalls").click()
    expect(page.get_by_test_id("stMain")).to_contain_text("In measured ns")
    expect(page.get_by_test_id("stMain")).not_to_contain_text("cycle")
