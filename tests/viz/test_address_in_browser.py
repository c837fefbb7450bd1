"""The app keeps your place: reload, Back and a link restore the page, the run and the moment."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.ring_run import ring_run
from tests.viz.test_app_in_browser import expect_error, upload, view
from tests.viz.test_machine_in_browser import cycle, scrub
from warpsight.sim.formats import runfile
from warpsight.viz import welcome

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# The welcome kernel on another GPU: a run of its own, which needs no further build.
RUN = {"kernel": "gemm-step7", "params": "K:1024,stages:3", "set": "l2_latency:100"}
LINK = "?" + "&".join(map("=".join, RUN.items()))
BADGE = "simulated · B200 with l2_latency=100"


def expect_address(page, path, **keys):
    """None stands for a key that must be absent."""

    def matches(url):
        query = dict(parse_qsl(urlsplit(url).query))
        return urlsplit(url).path == path and all(query.get(k) == v for k, v in keys.items())

    page.wait_for_url(matches, wait_until="commit")


def turn_to(page, title, path, **keys):
    page.get_by_role("link", name=title, exact=True).click()
    expect_address(page, path, **keys)


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def test_the_run_follows_through_every_page_and_back(page, url):
    page.emulate_media(reduced_motion="reduce")
    pages = {
        "Timeline": ("/timeline", ".timeline .range"),
        "Stalls": ("/stalls", ".ws-breakdown"),
        "Values": ("/values", ".st-key-verify button"),
        "What if": ("/what-if", "h2"),
        "Compare": ("/compare", ".pair"),
        "Lessons": ("/lessons", ".ws-lesson"),
    }
    page.goto(url + LINK)
    expect(page.locator(".ws-origin")).to_have_text(BADGE)
    for title, (path, content) in pages.items():
        turn_to(page, title, path, **RUN)
        expect(page.locator(content).first).to_be_visible()
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    for path, content in list(pages.values())[-2::-1]:
        page.go_back()  # one step for each page, with no step between that does nothing
        expect_address(page, path, **RUN)
        page.reload()
        expect(page.locator(content).first).to_be_visible()
        expect(page.get_by_role("checkbox", name="GPU with l2_latency=100")).to_be_checked()
    page.go_back()
    expect(page.locator(".player")).to_be_visible()
    expect(page.locator(".ws-origin")).to_have_text(BADGE)


def test_the_moment_the_view_and_the_place_survive(page, url):
    page.goto(url)
    scrub(page, 5000)
    page.get_by_role("button", name="Tiling").click()
    page.get_by_role("button", name="Faster").click()
    speed = page.locator(".speed").inner_text()
    expect_address(page, "/", cycle="5000", view="tiling", play=None)

    turn_to(page, "Timeline", "/timeline", cycle=None, kernel="gemm-step7")
    expect(page.locator(".player")).to_have_count(0)
    page.get_by_role("button", name="Zoom in").click()
    zoom = view(page, "[view.axis.from, view.axis.to].map(Math.round).join()")
    expect_address(page, "/timeline", zoom=zoom)
    turn_to(page, "Machine", "/", cycle="5000", view="tiling", play=None)
    page.go_back()
    expect(page.locator(".player")).to_have_count(0)
    page.reload()
    assert view(page, "[view.axis.from, view.axis.to].map(Math.round).join()") == zoom

    page.go_back()
    expect(page.locator(".speed")).to_have_text(speed)
    choose(page, "Look inside", "Whole grid")
    expect_address(page, "/", sms="all", cycle="5000")
    page.get_by_role("button", name="Play or pause").click()
    expect_address(page, "/", sms="all", play="true")
    page.reload()
    expect(page.locator(".play")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".inside")).to_have_count(0)
    assert cycle(page) >= 5000
    page.go_back()
    expect(page.locator(".inside")).to_have_count(1)
    expect(page.locator(".clock")).to_contain_text("cycle 5,000")


def test_back_returns_to_the_run_before_and_a_lost_upload_is_reported(page, url):
    page.emulate_media(reduced_motion="reduce")
    page.goto(url + "/timeline" + LINK)
    expect(page.locator(".ws-origin")).to_have_text(BADGE)
    upload(page, runfile.to_bytes(ring_run()))
    expect_address(page, "/timeline", file="up.run", kernel=None)
    page.go_back()
    expect(page.locator(".ws-origin")).to_have_text(BADGE)
    expect(page.get_by_label("stages")).to_have_value("3")
    page.go_forward()
    expect(page.locator(".ws-kernel")).to_have_text("ring")
    page.reload()
    expect_error(page, "was showing the file up.run")
    expect(page.locator(".ws-kernel")).to_have_text(welcome.CHOICE.kernel)


def test_a_comparison_survives_a_reload_and_a_run_that_is_gone_is_named(page, url):
    def expect_a(name):
        expect(page.get_by_role("combobox", name="Run A")).to_have_value(re.compile(f"^{name}"))

    page.goto(f"{url}/stalls{LINK}")
    expect(page.locator(".ws-origin")).to_have_text(BADGE)
    page.get_by_text("GPU with l2_latency=100").click()
    page.get_by_role("button", name="Simulate").click()
    expect_address(page, "/stalls", set=None)
    turn_to(page, "Compare", "/compare")
    expect_a(before := "gemm-step7 K=1024 stages=3 l2_latency=100")
    page.wait_for_url(re.compile("tab="), wait_until="commit")
    page.reload()
    expect_a(before)
    expect(page.get_by_test_id("stMain").locator(".ws-compared").first).to_contain_text(
        "l2_latency"
    )

    page.goto(f"{url}/compare?a=before.run&b=h100-gemm-deep")
    expect(page.locator(".ws-warning")).to_contain_text("compared the run before.run")
