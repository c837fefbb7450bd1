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


@pytest.fixture(scope="module")
def browser():
    path = program(*BROWSERS)
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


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


@pytest.fixture(scope="module")
def serve(browser):
    """`serve("gemm", "M=512")` starts the real command for this module, and gives its URL."""
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(serving(*arguments))


@pytest.fixture
def page(browser):
    """A tab. The test fails if it logs an error or asks any other host for anything."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(PATIENCE * 1000)
    faults = []

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")):
            faults.append(request.url)

    def note_message(message):
        # Opened at /timeline, Streamlit first looks for its server under that path.
        if message.type == "error" and "/_stcore/" not in message.location["url"]:
            faults.append(message.text)

    page.on("pageerror", faults.append)
    page.on("console", note_message)
    page.on("request", note_request)
    yield page
    page.close()
    assert faults == []
