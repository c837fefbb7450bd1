"""The lessons, the ladder and online softmax in a real browser, held against their numbers."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import warpsight
from warpsight.jobs.online_softmax import prepare_fa4
from warpsight.sim.analysis.wording import microseconds, three_digits
from warpsight.sim.glossary import term, terms_in
from warpsight.sim.teaching import softmax
from warpsight.viz.app.lessons.course import LESSONS

pytestmark = pytest.mark.browser


def go_to(page, url, path):
    page.emulate_media(reduced_motion="reduce")  # so that nothing plays until it is told to
    page.goto(f"{url}/{path}")


def choose(page, option):
    page.get_by_test_id("stMain").get_by_text(option, exact=True).first.click()


def figure(page, name):
    return page.locator(f'.ws-results div:has(dt:text-is("{name}")) dd')


@pytest.mark.slow
def test_every_lesson_follows_the_last_and_answers_its_first_choice(page, url):
    go_to(page, url, "lessons")
    for number, (key, lesson) in enumerate(LESSONS.items()):
        if number:
            page.get_by_role("button", name=f"Next: {lesson.title}").click()
        expect(page.locator("h1")).to_have_text(lesson.title)
        body, settings = page.locator(f".st-key-lesson-{key}"), lesson.defaults
        for control in [each for each in lesson.controls if not each.is_slider][:1]:
            option = next(each for each in control.options if each != control.default)
            body.get_by_role("radio", name=control.options[option], exact=True).first.click()
            settings[control.name] = option
        words = [each for each in lesson.picture(**settings).drawing.words if each]
        expect(body.locator(".ws-picture text")).to_have_text(words)
        used = terms_in("\n".join([*lesson.text, lesson.exercise, *words]).replace("*", ""))
        page.get_by_role("button", name="Explain the terms on this page").click()
        listed = page.locator(".ws-terms dd").all_text_contents()
        assert [each.name for each in used if each.meaning not in listed] == []
        page.keyboard.press("Escape")


def test_a_student_makes_a_hang_looks_up_terms_and_returns_to_it(page, url):
    page.goto(f"{url}/lessons?lesson=mbarrier&mbarrier.announced=8192")
    told = page.locator(".st-key-moves .ws-notice")
    expect(page.get_by_role("button", name="Reader: run a line")).to_be_disabled()
    for button, words in (
        *(("Loader", each) for each in ("passes at once", "announces 8,192", "asks TMA")),
        ("TMA", "the kernel hangs"),
    ):
        page.get_by_role("button", name=f"{button}:").click()
        expect(told).to_contain_text(words)
    expect(page).to_have_url(re.compile("mbarrier.moves=LLLT"))
    page.reload()
    expect(told).to_contain_text("needs 4,096 more bytes")
    page.get_by_role("button", name="Next: The tensor core").click()
    expect(page.locator("h1")).to_have_text(LESSONS["tcgen05"].title)
    expect(page.get_by_test_id("stMain")).to_have_js_property("scrollTop", 0)
    expect(page).to_have_url(re.compile("lesson=tcgen05"))
    for place, words in (("dfn", "TMEM"), (".ws-picture text", "Tensor core")):
        page.locator(place).get_by_text(words, exact=True).hover()
        expect(page.locator(".ws-tooltip")).to_contain_text(term(words).meaning)
    page.go_back()
    expect(told).to_contain_text("the kernel hangs")


@pytest.mark.slow
def test_a_lessons_run_follows_its_link_and_is_saved_with_the_lesson(page, url, tmp_path):
    page.goto(
        f"{url}/lessons?lesson=banks&banks.layout=swizzle-32&banks.way=row&banks.simulate=true"
    )
    passes = page.locator(".ws-evidence tbody tr").first.locator("td")
    expect(passes).to_have_text(["Passes for one read", "4", "4", "1"])
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save page").click()
    saved.value.save_as(file := tmp_path / "banks.html")
    page.goto(file.as_uri())
    expect(page.locator("dfn").first).to_have_text("banks")
    expect(page.locator(".ws-picture svg")).to_be_visible()
    expect(passes).to_have_text(["Passes for one read", "4", "4", "1"])
    expect(page.locator(".player")).to_be_visible()
    answer = page.get_by_text(LESSONS["banks"].answer)
    expect(answer).to_be_hidden()
    page.locator(".ws-answer summary").click()
    expect(answer).to_be_visible()


def test_the_ladder_explains_the_linked_step_before_the_others_are_built(page, url):
    run, alone = (warpsight.simulate("gemm-step7", stages=stages) for stages in (2, 4))
    page.goto(f"{url}/ladder?rung=8")
    expect(page.locator(".ws-ladder tbody tr")).to_have_count(9)
    changes = page.locator(".ws-changes tbody tr")
    expect(changes).to_contain_text(["CTA pairs", "Four stages", "twice as wide"])
    expect(changes.nth(1)).to_contain_text(
        f"{three_digits(run.time_us)} → {three_digits(alone.time_us)} µs"
    )
    expect(page.locator(".ws-added", has_text="cta_id_in_cluster")).to_be_visible()
    expect(page.get_by_text("stages from 2 to 4")).to_be_visible()
    page.get_by_role("radio", name="7", exact=True).click()
    expect(page).to_have_url(re.compile(r"/ladder(?!.*rung=8)"))
    expect(page.locator(".ws-changes", has_text="CTA pairs")).to_have_count(0)
    page.go_back()
    expect(changes.first).to_contain_text("CTA pairs")


@pytest.mark.slow
def test_softmax_plays_and_scrubs_and_its_votes_reach_the_timeline(page, url):
    inputs = softmax.make_inputs("one outlier", 16)
    classic, conditional = (softmax.walk(inputs, rule) for rule in (softmax.CLASSIC, softmax.FA4))
    [(block, row)] = np.argwhere(conditional.rescaled).tolist()
    run = prepare_fa4().compute(inputs, softmax.FA4).run

    go_to(page, url, "softmax")
    choose(page, "one outlier")
    player = page.locator(".softmax")
    expect(player.locator(".head th").first).to_have_text(f"Row {row}")
    expect(page.locator(".ws-rescales")).to_contain_text("rescale once")
    expect(figure(page, "Simulated time, conditional")).to_have_text(microseconds(run))
    expect(page.locator(".timeline .range")).to_contain_text(f"of {run.cycles:,} cycles")
    expect(page.locator(".ws-map img")).to_have_count(3)
    frame = page.locator(".ws-map").last.locator("i")
    expect(frame).to_have_css("grid-area", f"{row // softmax.WARP_ROWS + 1} / {block + 1}")

    player.get_by_label("Block", exact=True).fill(str(block))
    expect(player.locator(".sentence")).to_contain_text("both rules rescale")
    reference = conditional.states[block].reference[row] * softmax.ALPHA
    expect(player.locator("tr.reference td")).to_have_text([f"{reference:.2f}"] * 2)
    expect(player.locator(".count td")).to_have_text([str(classic.votes[: block + 1].sum()), "1"])

    expect(page).to_have_url(re.compile(f"outlier.*step={block + 1},"))
    page.reload()
    expect(player.locator(".position")).to_have_text(f"Block {block + 1} of 16")

    player.locator('.vote[data-warp="0"][data-block="14"]').first.click()
    expect(player.locator(".position")).to_have_text("Block 15 of 16")
    expect(player.locator(".head th").first).not_to_have_text(f"Row {row}")
    player.get_by_label("Play or pause").click()
    expect(player.locator(".saved td").last).to_have_text(str(classic.votes.sum() - 1))
    expect(player.locator(".position")).to_have_text("Block 16 of 16")

    page.goto(f"{url}/softmax?inputs=one+outlier&step=11")  # typed by hand, with no warp
    expect(player.locator(".position")).to_have_text("Block 11 of 16")
    expect(player.get_by_label("Play or pause")).to_have_text("Play")
    expect(player.locator(".head th").first).to_have_text(f"Row {row}")
