"""Retakes the manual's pictures, in docs/images. Look at them afterwards.

python benchmarks/docs_pictures.py [NAME ...]            # those of the app; needs Chromium
python benchmarks/docs_pictures.py --videos [NAME ...]   # each scene's still, and "animation"
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import Locator, Page, expect, sync_playwright
from timeline import is_free

from warpsight.cli.app import LOOPBACK, free_port

IMAGES = Path(__file__).parents[1] / "docs" / "images"
WARPSIGHT = [sys.executable, "-m", "warpsight"]
PATIENCE = 300_000  # ms; a kernel may have to be built first


def visit(page: Page, address: str, width: int, height: int, awaited: str) -> None:
    page.set_viewport_size({"width": width, "height": height})
    page.goto(address)
    settle(page, awaited)


def settle(page: Page, awaited: str) -> None:
    page.locator(awaited).first.wait_for()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def machine(page: Page) -> Page:
    visit(page, "/?kernel=fa4", 1920, 1120, ".player .clock")
    page.get_by_role("button", name="Worst stall").click()
    page.keyboard.press("Escape")  # which would otherwise dim all but that wait
    return page


def timeline(page: Page) -> Page:
    visit(page, "/timeline?kernel=fa4&zoom=20000,26000", 1440, 870, ".timeline canvas")
    lane = page.locator('.name[data-name^="softmax"]').first.bounding_box()
    canvas = page.locator(".timeline canvas").bounding_box()
    for tenth in range(5, 10):  # until the click meets a wait that an MMA ends
        x, y = canvas["x"] + canvas["width"] * tenth / 10, lane["y"] + lane["height"] / 2
        page.mouse.click(x, y)
        if page.locator(".cause", has_text="MMA").count():
            return page
    sys.exit("None of the clicks on the timeline met a wait for an MMA.")


def compare(page: Page) -> Page:
    visit(page, "/?kernel=gemm-step7&params=stages:2", 1440, 1110, ".player .clock")
    page.get_by_label("stages", exact=True).fill("6")
    page.get_by_role("button", name="Simulate").click()
    page.wait_for_url("**stages*6**")
    settle(page, ".player .clock")
    page.get_by_role("link", name="Compare").click()
    settle(page, ".ws-compared")
    page.get_by_role("button", name="Go to the first drift").click()
    return page


def lesson(page: Page) -> Page:
    visit(page, "/lessons?lesson=mbarrier&mbarrier.moves=LLL", 1280, 885, ".ws-picture")
    return page


def softmax(page: Page) -> Locator:
    visit(page, "/softmax", 1280, 1200, ".ws-heat")
    page.locator(".softmax").get_by_label("Block", exact=True).fill("11")
    return page.locator(".softmax")


def softmax_tiles(page: Page) -> Locator:
    visit(page, "/softmax", 1100, 1200, ".ws-heat")
    return page.locator(".ws-heat")


VIEWS = {
    view.__name__.replace("_", "-"): view
    for view in (machine, timeline, compare, lesson, softmax, softmax_tiles)
}


def picture_the_app(names: list[str]) -> None:
    port = free_port(None)
    command = [*WARPSIGHT, "app", f"--port={port}", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server, sync_playwright() as tool:
        try:
            browser = tool.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            page = browser.new_page(base_url=f"http://{LOOPBACK}:{port}", reduced_motion="reduce")
            page.set_default_timeout(PATIENCE)
            expect.set_options(timeout=PATIENCE)
            while server.poll() is None and is_free(port):
                time.sleep(0.1)
            for name in names:
                shown = VIEWS[name](page)
                page.mouse.move(0, 0)  # away from anything that has a tooltip
                page.wait_for_timeout(1000)
                shown.screenshot(path=IMAGES / f"{name}.png")
                print(f"Took {name}.png", flush=True)
        finally:
            server.terminate()


def picture_the_videos(names: list[str]) -> None:
    for name in names:
        if name == "animation":
            words = ["pipeline", "--chapter", "4", "-o", str(IMAGES / "pipeline.gif")]
        else:
            words = [name, "-o", str(IMAGES / "videos" / f"{name}.png")]
        subprocess.run([*WARPSIGHT, "render", *words, "--quality", "low"], check=True)


def main() -> None:
    names = [word for word in sys.argv[1:] if word != "--videos"]
    if "--videos" in sys.argv:
        stills = sorted(still.stem for still in (IMAGES / "videos").glob("*.png"))
        picture_the_videos(names or [*stills, "animation"])
    else:
        picture_the_app(names or list(VIEWS))


if __name__ == "__main__":
    main()
