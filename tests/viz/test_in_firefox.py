"""The player in Firefox, which must show what Chromium shows. Marionette drives it."""

import pytest
from marionette_driver import Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.viz.conftest import PATIENCE, program, unused_port
from warpsight.viz import welcome
from warpsight.viz.player.run_page import run_page

pytestmark = [pytest.mark.browser, pytest.mark.slow]

RUN = welcome.shipped()
FIND = """const find = (selector, root = document) => root.querySelector(selector) ??
    [...root.querySelectorAll("*")].map((e) => e.shadowRoot && find(selector, e.shadowRoot))
        .find(Boolean);"""
# At each cycle and in each view: the words, any overflow, and the timeline's colours.
SHOWN = """const root = find(".player"), {player} = root, seen = [];
    for (const view of ["inside", "tiling"]) for (const cycle of cycles) {
        player.showView(view);
        player.playhead.pause(cycle);
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        const {context, canvas, theme} = player.timeline;
        const {data} = context.getImageData(0, 0, canvas.width, canvas.height);
        const pixels = new Set(new Uint32Array(data.buffer));
        seen.push({
            words: [".sentence", ".clock", `.${view}`].map((part) => find(part).textContent),
            overflows: root.scrollWidth > root.clientWidth + 1,
            colours: theme.fills.filter((fill) => pixels.has(fill.groundPixel)).length,
        });
    }
    return seen;"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firefox")
    driver = Marionette(
        bin=program("firefox-esr", "firefox"),
        port=unused_port(),
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "log"),
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1280, height=900)
        yield driver
    finally:
        driver.quit(in_app=False)
        driver.cleanup()


def evaluate(firefox, body):
    code = f"{FIND} (async () => {{ {body} }})().then(arguments[0], (e) => arguments[0](`${{e}}`));"
    return firefox.execute_async_script(code, sandbox=None, script_timeout=PATIENCE * 1000)


def until(firefox, expression):
    is_true = lambda _: evaluate(firefox, f"return Boolean({expression})") is True  # noqa: E731
    Wait(firefox, PATIENCE).until(is_true, message=expression)


def element(firefox, selector):
    return evaluate(firefox, f"return find({selector!r})")


def test_a_saved_page_shows_what_it_does_in_chromium(firefox, page, tmp_path):
    (file := tmp_path / "gemm.html").write_bytes(run_page(RUN).html())
    script = f"const cycles = {[RUN.cycles * part // 7 for part in range(1, 7)]}; {SHOWN}"
    page.goto(file.as_uri())
    page.locator(".player").wait_for()
    expected = page.evaluate(f"async () => {{ {FIND} {script} }}")
    assert all(each["colours"] > 3 and not each["overflows"] for each in expected)

    firefox.navigate(file.as_uri())
    until(firefox, 'find(".player")?.player.playhead.playing')
    assert evaluate(firefox, script) == expected

    element(firefox, ".player .worst").click()
    page.locator(".player .worst").click()
    element(firefox, ".player .forward").send_keys(Keys.ARROW_RIGHT)
    page.keyboard.press("ArrowRight")
    for part in (".clock", ".selection"):
        assert element(firefox, part).get_property("textContent") == page.text_content(part)


def test_the_app_plays_and_keeps_its_moment(firefox, url):
    firefox.navigate(f"{url}/?cycle=5000&play=true")
    until(firefox, 'find(".player")?.player.playhead.cycle > 5000')
    element(firefox, ".player .play").click()
    paused = evaluate(firefox, 'return find(".player").player.playhead.cycle')
    until(firefox, f'location.search.includes("cycle={paused}&zoom")')
    firefox.refresh()
    until(firefox, f'find(".player")?.player.playhead.cycle === {paused}')
