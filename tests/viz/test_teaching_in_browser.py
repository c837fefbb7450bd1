"""The lessons, the ladder and online softmax in a real browser, held against their numbers."""

import numpy as np
import pytest
from playwright.sync_api import expect

import warpsight
from tests.viz.conftest import PATIENCE
from warpsight.jobs.online_softmax import prepare_fa4
from warpsight.sim.teaching import softmax

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def url(serve):
    return serve("gemm-step7")


def go_to(page, url, title):
    page.emulate_media(reduced_motion="reduce")  # so that nothing plays until it is told to
    page.set_default_timeout(PATIENCE * 1000)
    page.goto(url)
    page.get_by_role("link", name=title).click()


def choose(page, option):
    page.get_by_test_id("stMain").get_by_text(option, exact=True).first.click()


def figure(page, name):
    return page.locator(f'.ws-results div:has(dt:text-is("{name}")) dd')


@pytest.mark.slow
def test_every_lesson_answers_its_controls(page, url):
    steps = [  # the lesson, a figure, its value, what to choose, and its value then
        ("Threads run", "Lanes doing work", "50%", "warp < 2", "100%"),
        ("Latency is", "Of L2's bandwidth", None, "L2", "%"),
        ("A warp pays", "Sectors", "8", None, None),
        ("Lanes that share", "Passes", "8", "128 B swizzle", "1"),
        ("A layout says", "TMEM column", None, "TMEM", "5"),
        ("Load once", "Each element is loaded", "16 times", "naive", "256 times"),
        ("FLOPs a byte", "FLOPs a byte", "32", "fp8", "63"),
        ("The fastest byte", "Kept for backward, standard", "8 MiB", "fp32", "16 MiB"),
        ("The last SM", "Tiles", "8 × 15 = 120", None, None),
    ]
    go_to(page, url, "Lessons")
    for number, (title, name, before, option, after) in enumerate(steps):
        if number:
            page.get_by_role("button", name=f"Next: {title}").click()
        expect(page.locator("h1")).to_contain_text(title)
        if before:
            expect(figure(page, name)).to_have_text(before)
        if option:
            choose(page, option)
            expect(figure(page, name)).to_contain_text(after)
        expect(page.locator(".ws-picture svg, .vega-embed svg.marks")).to_be_visible()
    page.get_by_role("slider").press("ArrowLeft")
    expect(figure(page, "Tiles")).to_have_text("7 × 14 = 98")

    choose(page, "2 Latency")
    expect(page.locator("h2")).to_contain_text("gemm-step7")
    choose(page, "Simulate it")
    cycles = warpsight.simulate("gemm-step7").cycles
    expect(page.locator(".ws-headline")).to_contain_text(f"{cycles:,}")


def test_the_ladder_shows_the_chosen_step_before_the_others_are_built(page, url):
    run = warpsight.simulate("gemm-step7")
    go_to(page, url, "GEMM ladder")
    rows = page.locator(".ws-ladder tbody tr")
    expect(rows).to_have_count(9)
    expect(rows.nth(6)).to_contain_text(f"{run.time_us:,.1f}")
    expect(rows.nth(6)).to_contain_text(run.summary()["bottleneck"])
    expect(page.locator(".ws-headline")).to_contain_text(f"{run.cycles:,}")


@pytest.mark.slow
def test_softmax_plays_and_scrubs_and_its_votes_reach_the_timeline(page, url):
    inputs = softmax.make_inputs("one outlier", 16)
    classic, conditional = (softmax.walk(inputs, rule) for rule in (softmax.CLASSIC, softmax.FA4))
    [(block, row)] = np.argwhere(conditional.rescaled).tolist()
    run = prepare_fa4().compute(inputs, softmax.FA4).run

    go_to(page, url, "Online softmax")
    choose(page, "one outlier")
    player = page.locator(".softmax")
    expect(player.locator(".head th").first).to_have_text(f"Row {row}")
    expect(page.locator(".ws-rescales")).to_contain_text("rescale once")
    expect(figure(page, "Conditional, simulated")).to_have_text(f"{run.time_us:.2f} µs")
    expect(page.locator(".timeline .range")).to_contain_text(f"of {run.cycles:,} cycles")
    expect(page.locator(".ws-map img")).to_have_count(3)
    frame = page.locator(".ws-map").last.locator("i")
    expect(frame).to_have_css("grid-area", f"{row // softmax.WARP_ROWS + 1} / {block + 1}")

    player.get_by_label("Block", exact=True).fill(str(block))
    expect(player.locator(".sentence")).to_contain_text("both rules rescale")
    reference = conditional.states[block].reference[row] * softmax.ALPHA
    expect(player.locator("tr.reference td")).to_have_text([f"{reference:.2f}"] * 2)
    expect(player.locator(".count td")).to_have_text([str(classic.votes[: block + 1].sum()), "1"])

    player.locator('.vote[data-warp="0"][data-block="14"]').first.click()
    expect(player.locator(".position")).to_have_text("Block 15 of 16")
    expect(player.locator(".head th").first).not_to_have_text(f"Row {row}")
    player.get_by_label("Play or pause").click()
    expect(player.locator(".saved td").last).to_have_text(str(classic.votes.sum() - 1))
    expect(player.locator(".position")).to_have_text("Block 16 of 16")
