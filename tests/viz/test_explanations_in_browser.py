"""What a newcomer relies on: tooltips, the tour, stepping, the terms, and a fault's picture."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import warpsight
from tests.viz.test_machine_in_browser import cycle, scrub
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.state.tour import tour
from warpsight.sim.glossary import term, terms_in
from warpsight.sim.tables import Action
from warpsight.viz import welcome
from warpsight.viz.player.run_page import run_page

pytestmark = pytest.mark.browser

RUN = welcome.shipped()
TUTORIAL = Path(__file__).parents[2] / "examples/my_gemm.py"
PAGES = {  # and what shows that each has been drawn
    "Machine": ".player",
    "Stalls": ".ws-breakdown",
    "Values": ".st-key-verify button",
    "Timeline": ".timeline .range",
    "Lessons": ".ws-lesson",
    "What if": "h2",
    "Compare": ".pair",
    "GEMM ladder": "h1:has-text('ladder')",
    "Online softmax": "h1:has-text('softmax')",  # the rest has to be computed first
}


@pytest.fixture
def show(page, tmp_path):
    """Opens a run's saved page, paused."""

    def show(run):
        (file := tmp_path / "run.html").write_bytes(run_page(run).html())
        page.emulate_media(reduced_motion="reduce")
        page.goto(file.as_uri())
        page.locator(".player").wait_for()

    return show


def test_a_newcomer_can_follow_the_first_run(page, show):
    page.set_viewport_size({"width": 1440, "height": 900})
    show(RUN)
    for lane in ("TMA loads", "Tensor core", "MMA"):
        expect(page.locator(f'.timeline .name[data-name="{lane}"]')).to_be_in_viewport(ratio=0.9)

    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    assert cycle(page) == RUN.ops["start"][RUN.ops["action"] == Action.TMA_LOAD].min()

    scrub(page, RUN.ops["start"][RUN.ops["action"] == Action.MMA][0])
    explained = {
        ".sm > .number": term("CTA").meaning,
        ".unit.shared > .label": term("shared memory").meaning,
        ".unit.tmem > .label": term("TMEM").meaning,
        ".slot": "“A 0,0” is a tile of A",
        ".chip": "Still due",
    }
    for part, words in explained.items():
        page.locator(part).first.hover()
        expect(page.locator(".ws-tooltip")).to_contain_text(words)

    page.get_by_role("button", name="Take the tour").click()
    stops = tour(RUN, sm_state(RUN, int(RUN.ctas["sm"][0])))
    assert "in HBM" in stops[0].title and "to the output D" in stops[-1].text
    for stop in stops:
        expect(page.locator(".selection .detail")).to_have_text(stop.text)
        assert cycle(page) == stop.cycle and page.locator(".unit.lit").count() == len(stop.units)
        page.get_by_role("button", name="Next stop").click()
    expect(page.locator(".play")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Take the tour").click()
    page.get_by_role("button", name="Skip the tour").click()
    expect(page.locator(".selection")).to_be_hidden()


def test_a_race_opens_on_its_slot_and_both_of_its_lines(page, show):
    show(run := warpsight.check("bug-early-release"))
    race = run.findings[0]
    lines = [run.where(site) for site in run.spans["site"][list(race.spans)]]
    expect(page.locator(".selection .where")).to_have_text(lines)
    expect(page.locator(".selection .detail")).to_contain_text("nothing orders them")
    assert race.place.startswith(page.locator(".slot.lit").get_attribute("data-name"))
    expect(page.locator(".role.lit .who")).to_have_text(["TMA", "MMA"])


@pytest.mark.slow
def test_the_tutorials_hang_lights_the_wait_that_causes_it(page, show):
    show(warpsight.simulate(f"{TUTORIAL}:build"))  # whose SMs also hold CTAs that queue for TMEM
    expect(page.locator(".sentence")).to_contain_text("Deadlock: the TMA warp")
    expect(page.locator(".selection .own .code")).to_contain_text("empty.wait(")
    expect(page.locator(".chip.lit")).to_have_attribute("data-name", "empty[0]")


@pytest.mark.slow
def test_every_page_explains_the_terms_that_it_uses(page, url):
    page.set_viewport_size({"width": 1920, "height": 1080})
    page.emulate_media(reduced_motion="reduce")
    page.goto(url)
    for name, content in PAGES.items():
        page.get_by_role("link", name=name, exact=True).click()
        page.locator(content).first.wait_for()
        # A page may go on drawing itself while it is read.
        assert any(terms_are_listed(page) for _ in range(10)), name


def terms_are_listed(page):
    used = {each.title for each in terms_in(page.get_by_test_id("stMain").aria_snapshot())}
    page.get_by_role("button", name="Explain the terms").click()
    listed = set(page.locator(".ws-terms dt").all_inner_texts())
    page.keyboard.press("Escape")
    return used and used <= listed
