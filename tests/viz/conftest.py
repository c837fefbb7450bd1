import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from warpsight.cli.app import LOOPBACK

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
PATIENCE = 120  # seconds; a kernel may have to be built first


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"none of {', '.join(names)} is on PATH")
    return path


@pytest.fixture(scope="package")  # and no longer, because Playwright occupies asyncio's loop
def browser():
    path = program(*BROWSERS)
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        # Debian's launcher would have it emulate a GPU, which is slower than having none.
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


def unused_port():
    """Not the app's own choice, on which two workers could both decide."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(*arguments):
    port = unused_port()
    command = [sys.executable, "-m", "warpsight", "app", *arguments, f"--port={port}"]
    with subprocess.Popen([*command, "--no-browser"]) as server:
        try:
            url = f"http://127.0.0.1:{port}"
            wait_until_up(server, f"{url}/_stcore/health")
            yield url
        finally:
            server.kill()


def wait_until_up(server, url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return direct.open(url).close()
        except OSError:
            time.sleep(0.1)
    return pytest.fail("the app did not start")


@pytest.fixture(scope="package")
def url(browser):
    """Of one app that all tests share. A link chooses its run, as in `/?kernel=gemm-step1`."""
    with serving() as url:
        yield url


@pytest.fixture
def serve(browser):
    """`serve("my.run")` starts an app of the test's own, for what only the command can name."""
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(serving(*arguments))


@pytest.fixture(scope="package")
def shared_tab(browser):
    """A new window, with an empty cache, would more than double the cost of loading a page."""
    return browser.new_page()


@pytest.fixture
def page(shared_tab):
    """A blank tab. The test fails if it logs an error or asks any other host for anything."""
    page, faults = shared_tab, []
    page.set_viewport_size({"width": 1280, "height": 720})
    page.set_default_timeout(PATIENCE * 1000)
    page.emulate_media(reduced_motion="null", color_scheme="light")
    page.context.set_offline(False)

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")):
            faults.append(request.url)

    def note_message(message):
        # Opened at /timeline, Streamlit first looks for its server under that path.
        if message.type == "error" and "/_stcore/" not in message.location["url"]:
            faults.append(message.text)

    listeners = {
        "pageerror": lambda e: faults.append(e),
        "console": note_message,
        "request": note_request,
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.evaluate("() => location.port && [localStorage, sessionStorage].map((s) => s.clear())")
    page.goto("about:blank")
    page.context.new_cdp_session(page).send("Page.resetNavigationHistory")
    assert faults == []
