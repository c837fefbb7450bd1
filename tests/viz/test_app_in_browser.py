"""The real command, in a real browser. What is on screen is held against the Run."""

from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import warpsight
from tests.ring_run import ring_run
from tests.viz.conftest import serving
from warpsight.sim.analysis.wording import three_digits
from warpsight.sim.formats import runfile
from warpsight.sim.run import Finding, Origin, Run
from warpsight.sim.tables import Cause

pytestmark = pytest.mark.browser

GEMM = {"M": 1024, "N": 1024, "K": 1024}
MARKUP = "<img src=x>**b**"


@pytest.fixture(scope="module")
def gemm():
    return warpsight.simulate("gemm", **GEMM)


@pytest.fixture(scope="module")
def gemm_url(url, gemm):
    return f"{url}/?kernel=gemm&params=" + ",".join(f"{k}:{v}" for k, v in GEMM.items())


@pytest.fixture(scope="module")
def ring_url(browser, tmp_path_factory):
    ring_run(3000).save(path := tmp_path_factory.mktemp("runs") / "ring.run")
    with serving(str(path)) as url:
        yield url


def view(page, expression, argument=None):
    """The value of a JavaScript expression of the Timeline `view`, once it has drawn."""
    code = f"""async ({{view}}, argument) => {{
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
        return {expression};
    }}"""
    return page.locator(".timeline").evaluate(code, argument)


def show(page, url):
    page.goto(urlsplit(url)._replace(path="/timeline").geturl())
    expect(page.get_by_label("Timeline of")).to_be_visible()
    expect(page.locator(".timeline .range")).to_contain_text("cycles")


def point(page, lane, cycle):
    """Where `cycle` is on screen, in the first lane of that name."""
    name = page.locator(f'.name[data-name="{lane}"]').first.bounding_box()
    canvas = page.locator(".timeline canvas").bounding_box()
    start, end = view(page, "[view.axis.from, view.axis.to]")
    x = canvas["x"] + canvas["width"] * (cycle - start) / (end - start)
    return x, name["y"] + name["height"] / 2


def expect_error(page, text):
    """Among others, because Streamlit keeps the last run's notices until this run has ended."""
    expect(page.locator(".ws-error", has_text=text).first).to_be_visible()


def upload(page, data):
    if not page.locator("input[type=file]").count():
        page.get_by_role("button", name="Open run").click()
    file = {"name": "up.run", "mimeType": "application/zip", "buffer": data}
    page.locator("input[type=file]").set_input_files(file)


def test_zoom_in_and_click_a_wait(page, gemm_url, gemm):
    show(page, gemm_url)
    expect(page.locator(".ws-origin")).to_have_text(str(gemm.origin))
    expect(page.locator(".ws-figures")).to_contain_text(three_digits(gemm.cycles))

    spans = gemm.spans
    on_first_sm = gemm.warps["cta"][spans["warp"]] == 0
    waits = spans[on_first_sm & (spans["cause"] == Cause.TMA_LOAD)]
    wait = waits[np.argmax(waits["end"] - waits["start"])]
    role = gemm.roles[gemm.warps["role"][wait["warp"]]]
    middle = (wait["start"] + wait["end"]) / 2

    whole = view(page, "view.axis.length")
    page.mouse.move(*point(page, role, middle))
    page.mouse.wheel(0, -400)
    expect(page.locator(".range")).not_to_contain_text(f"{whole:,} of")
    assert view(page, "view.axis.length") < whole / 2
    page.mouse.click(*point(page, role, middle))

    chosen, cause = page.locator(".chosen"), page.locator(".cause")
    expect(chosen).to_contain_text(f"wait {gemm.barrier_name(wait['barrier'])}")
    expect(chosen).to_contain_text(f"{wait['start']:,} to {wait['end']:,} · simulated")
    expect(chosen.locator(".own .code")).to_have_text(gemm.source_line(wait["site"]))
    load = gemm.ops[gemm.signals["op"][wait["signal"]]]
    issue = spans[load["span"]]
    expect(cause).to_contain_text(f"TMA load {list(gemm.tensors)[load['tensor']]}")
    expect(cause).to_contain_text(gemm.roles[gemm.warps["role"][issue["warp"]]])
    expect(cause.locator(".where")).to_have_text(gemm.where(issue["site"]))


def test_a_bad_parameter_keeps_the_run_which_can_be_saved(page, gemm_url, gemm):
    show(page, gemm_url)
    page.get_by_role("button", name="Zoom in").click()
    zoomed = view(page, "view.axis.length")
    page.get_by_label("M", exact=True).fill("1000")
    page.get_by_role("button", name="Simulate").click()
    expect_error(page, "M=1000 is not a multiple of")
    assert view(page, "view.axis.length") == zoomed
    with page.expect_download() as download:
        page.get_by_role("button", name="Save run").click()
    assert runfile.load(download.value.path()).spans.tolist() == gemm.spans.tolist()


def test_zoomed_out_a_pixel_is_split_by_its_share_of_time(page, ring_url):
    show(page, ring_url)
    # Each pixel holds several steps, in each of which the MMA warp waits 410 cycles of 500.
    share = view(
        page,
        """(() => {
            const {top, height} = view.barOf(view.rows.find((row) => row.name === "mma"));
            const {data} = view.context.getImageData(0, top, view.width, height);
            const {groundPixel, stripePixel} = view.theme.fills.find((fill) => fill.hatched);
            const pixels = new Uint32Array(data.buffer);
            const red = pixels.filter((pixel) => pixel === groundPixel || pixel === stripePixel);
            return red.length / pixels.length;
        })()""",
    )
    assert share == pytest.approx(410 / 500, abs=0.03)


def test_keyboard_drag_hover_and_opening_a_role(page, ring_url):
    show(page, ring_url)
    page.locator(".timeline canvas").focus()
    for key in "nnf":
        page.keyboard.press(key)
    expect(page.locator(".chosen")).to_contain_text("500 to 910")
    assert view(page, "[view.axis.from, view.axis.to]") == [295, 1115]

    start, end = point(page, "mma", 800), point(page, "mma", 700)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
    assert view(page, "view.axis.from") == pytest.approx(395, abs=2)

    page.locator(".timeline").get_by_role("button", name="epilogue").click()
    page.mouse.move(*point(page, "warp 3", 990))
    expect(page.locator(".tip .heading")).to_have_text("compute" + "epilogue · warp 3")


def test_uploads_stay_text_and_a_bad_one_keeps_the_run(page, ring_url):
    show(page, ring_url)
    marked = ring_run(
        kernel=MARKUP,
        roles=["loader", MARKUP, "epilogue"],
        notes=[MARKUP],
        findings=[Finding("race", "error", MARKUP)],
        sources={"kernels/ring.py": f"\n\n{MARKUP}"},
    )
    upload(page, runfile.to_bytes(marked))
    expect(page.locator(".name.lane").nth(1)).to_have_text(MARKUP)
    page.keyboard.press("Escape")
    page.locator(".timeline canvas").press("n")
    expect_error(page, MARKUP)
    for part in (".ws-kernel", ".chosen .owner", ".chosen .own"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0

    upload(page, runfile.to_bytes(marked)[:-50])
    expect_error(page, "up.run is damaged")
    expect(page.locator(".ws-kernel")).to_have_text(MARKUP)

    totals = Run(kernel="totals", origin=Origin("measured", "H100", "CUDA events"), time_us=12.5)
    upload(page, runfile.to_bytes(totals))
    expect(page.locator(".ws-note")).to_contain_text("no timeline")
    expect(page.locator(".ws-origin")).to_have_text("measured · H100")
    expect(page.locator(".ws-figure")).to_have_text("12.50 µs")
