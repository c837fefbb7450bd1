"""The player in a real browser. What it shows at a cycle is held against the Run."""

import pytest
from playwright.sync_api import expect

from tests.ring_run import ring_run
from tests.viz.test_app_in_browser import MARKUP, expect_error, upload
from warpsight.sim.analysis.state.captions import captions
from warpsight.sim.analysis.state.highlights import worst_stall
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.formats import runfile
from warpsight.sim.tables import Action, Cause
from warpsight.viz import welcome

pytestmark = pytest.mark.browser

RUN = welcome.shipped()


def cycle(page):
    return page.locator(".player").evaluate("({player}) => player.playhead.cycle")


def scrub(page, to):
    page.get_by_label("Cycle", exact=True).fill(str(to))
    expect(page.locator(".clock")).to_have_text(f"cycle {to:,} · simulated")


def test_it_opens_playing_and_shows_the_state_of_the_run(page, url):
    page.goto(url)
    expect(page.locator(".play")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".clock")).not_to_have_text(page.locator(".clock").inner_text())
    page.keyboard.press("Space")
    expect(page.locator(".play")).to_have_attribute("aria-pressed", "false")

    wait = RUN.spans[RUN.spans["cause"] == Cause.TMA_LOAD][0]
    flip, name = RUN.signals[wait["signal"]], RUN.barrier_name(wait["barrier"])
    chip, slot = (page.locator(f'.thing[data-name="{each}"]') for each in (name, "b_ring[0]"))
    scrub(page, flip["time"] - 1)
    expect(chip).to_have_text("0" + f"0, {flip['amount'] // 1024}K")
    expect(chip).to_have_attribute("data-colour", "waiting")
    expect(slot).to_contain_text("filling")
    expect(page.locator(".sentence")).to_contain_text("the next tile of B is still on its way")
    expect(page.locator(".aside")).to_contain_text(f"waits on {name}")
    chip.click()
    expect(page.locator(".selection .own .code")).to_have_text(RUN.source_line(wait["site"]))
    expect(slot).to_have_css("opacity", "0.62")

    page.keyboard.press("Shift+ArrowRight")
    assert cycle(page) == flip["time"]
    expect(slot).to_contain_text("full")
    expect(chip.locator(".parity")).to_have_text("1")
    scrub(page, RUN.ops["start"][RUN.ops["action"] == Action.MMA][0])
    expect(slot).to_contain_text("being read")
    expect(page.locator(".product")).to_contain_text(slot.locator(".tile").inner_text())

    page.keyboard.press("w")
    state = sm_state(RUN, int(RUN.ctas["sm"][0]))
    (worst,) = RUN.spans[worst_stall(RUN, state, captions(RUN, state)).spans]
    assert worst["start"] <= cycle(page) < worst["end"]
    expect(page.locator(".selection .where")).to_have_text(RUN.where(worst["site"]))

    page.get_by_role("button", name="Tiling").click()
    scrub(page, late := RUN.cycles - 100)
    busy = (RUN.blocks["end"] > late).sum()
    expect(page.locator(".tiling")).to_contain_text(f"{busy} of {len(RUN.blocks)} at work")

    page.get_by_role("button", name="Copy a link").click()
    assert "stages:3" in page.url
    page.goto(page.url)
    expect(page.locator(".clock")).to_have_text(f"cycle {late:,} · simulated")


def test_a_bad_link_is_refused_and_an_upload_stays_in_its_tab(page, url):
    page.emulate_media(reduced_motion="reduce")
    page.goto(f"{url}/?kernel=mine.py:build")
    expect_error(page, "not in the catalogue")
    expect(page.locator(".ws-kernel")).to_have_text(RUN.kernel)

    upload(page, runfile.to_bytes(ring_run(roles=["loader", MARKUP, "epilogue"])))
    expect(page.locator(".role .who").nth(1)).to_have_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0
    expect(page.get_by_text("was opened, not simulated here")).to_be_visible()
    expect(page.get_by_role("button", name="Simulate")).to_have_count(0)

    with page.context.browser.new_page(reduced_motion="reduce") as other:
        other.goto(url, wait_until="commit")
        expect(other.locator(".ws-kernel")).to_have_text(RUN.kernel)
    expect(page.locator(".role .who").nth(1)).to_have_text(MARKUP)
