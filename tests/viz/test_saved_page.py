"""What leaves the machine: a saved page, a run file, and a Run in a notebook."""

import base64
import gzip
import io
import json
import os
import re
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

import warpsight
from tests.ring_run import SOURCE, ring_run
from tests.viz.conftest import unused_port, wait_until_up
from tests.viz.test_app_in_browser import MARKUP
from tests.viz.test_machine_in_browser import cycle, scrub
from warpsight.sim.analysis.reports.text import finding_text
from warpsight.sim.analysis.wording import three_digits
from warpsight.sim.formats import runfile
from warpsight.sim.formats.paths import without_folders
from warpsight.sim.ir.program import Site
from warpsight.sim.run import Coverage, Finding
from warpsight.viz import welcome
from warpsight.viz.player.run_page import run_page

RUN = welcome.shipped()
ESCAPE = f"</script></title>{MARKUP}"


def unpacked(page):
    """All of a saved page's text, with what it holds compressed."""
    packed = re.search(rb'id="packed">(.*?)</script>', page)[1]
    return (page + gzip.decompress(base64.b64decode(packed))).decode(errors="replace")


def written_in(file):
    return ring_run(
        sites={site: Site(file, site + 2) for site in range(5)},
        sources={file: SOURCE},
        params={"weights": "/home/my secret/w.npy", "mode": "a/b"},
        notes=[f"Read {file} and '/srv/secret/data.npy' at 3 GB/s, see https://a.example/b/c."],
        findings=[Finding("race", "warning", f"As at {file}:3.", file, 3)],
    )


@pytest.mark.parametrize("file", ["/home/my secret/ring.py", r"C:\Users\secret\ring.py"])
def test_nothing_saved_names_a_folder_of_the_machine(file):
    run = written_in(file)
    data = runfile.to_bytes(run)
    assert b"secret" not in zipfile.ZipFile(io.BytesIO(data)).read("run.json")
    assert "secret" not in unpacked(run_page(run).html())
    assert run.sites[0].file == file

    opened = runfile.from_bytes(data, "a.run")
    assert (opened.where(1), opened.source_line(1)) == ("ring.py:3", run.source_line(1))
    assert opened.params == {"weights": "w.npy", "mode": "a/b"}
    assert opened.notes == ["Read ring.py and 'data.npy' at 3 GB/s, see https://a.example/b/c."]


def test_files_of_one_name_stay_apart_and_a_package_keeps_its_name():
    files = "/a/old/k.py", "/a/new/k.py", "/env/lib/site-packages/pkg/k.py"
    run = without_folders(ring_run(sources=dict.fromkeys(files, ""), sites={}))
    assert list(run.sources) == ["old/k.py", "new/k.py", "pkg/k.py"]


def test_a_source_gets_its_path_back_only_if_its_text_is_unchanged(tmp_path):
    file = tmp_path / "ring.py"
    written_in(str(file)).save(tmp_path / "a.run")
    for text, name in ((SOURCE, str(file)), (SOURCE + "edited", "ring.py")):
        file.write_text(text)
        assert warpsight.load(tmp_path / "a.run").findings[0].file == name


def test_a_fault_comes_before_any_figure():
    fault = Finding("race", "error", "Two warps write.")
    timed = run_page(ring_run(time_us=12.5)).body
    faulty = run_page(ring_run(time_us=12.5, findings=[fault])).body
    assert "12.5 µs" in timed and "ws-verdict" in timed
    assert finding_text(fault) in faulty
    assert "12.50 µs" not in faulty and "ws-verdict" not in faulty


def test_a_page_says_what_was_not_checked():
    assert "not checked for races" in run_page(ring_run()).body
    partly = run_page(ring_run(coverage=Coverage(2, 4, ["global memory"]))).body
    assert "No fault found so far" in partly and "Not checked: global memory" in partly


@pytest.mark.browser
def test_the_page_plays_from_disk_with_no_network(page, tmp_path):
    (file := tmp_path / "gemm.html").write_bytes(run_page(RUN).html())
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.context.set_offline(True)
    page.goto(file.as_uri())
    expect(page.locator(".ws-figures")).to_contain_text(three_digits(RUN.cycles))
    assert RUN.summary()["verdict"].startswith(page.locator(".ws-verdict p").inner_text())
    expect(page.locator(".timeline .range")).to_contain_text(f"{RUN.cycles:,}")
    expect(page.locator(".clock")).not_to_have_text(page.locator(".clock").inner_text())

    scrub(page, 5000)
    page.get_by_label("Look inside").select_option("Whole grid")
    expect(page.locator(".inside")).to_have_count(0)
    page.wait_for_url(lambda url: "cycle=5000" in url and "place=" in url, wait_until="commit")
    page.reload()
    expect(page.locator(".tiling")).to_be_visible()
    expect(page.locator(".inside")).to_have_count(0)
    assert cycle(page) == 5000

    page.get_by_role("button", name="Light or dark").click()
    assert page.locator(".timeline").evaluate("({view}) => view.theme.paper") == "rgb(17 21 28)"
    assert {url.partition("?")[0] for url in requests if url[:4] != "blob"} == {file.as_uri()}


@pytest.mark.browser
def test_names_and_source_stay_text(page, tmp_path):
    marked = ring_run(
        kernel=ESCAPE,
        params={ESCAPE: ESCAPE},
        roles=["loader", ESCAPE, "epilogue"],
        notes=[ESCAPE],
        findings=[Finding("race", "error", ESCAPE)] * 2,
        sources={"kernels/ring.py": f"\n\n{ESCAPE}"},
    )
    (file := tmp_path / "marked.html").write_bytes(run_page(marked).html())
    page.emulate_media(reduced_motion="reduce")
    page.goto(file.as_uri())
    page.locator(".timeline canvas").press("n")
    for part in (".ws-kernel", ".ws-error", ".chosen .owner", ".chosen .own"):
        expect(page.locator(part).first).to_contain_text(ESCAPE)
    assert page.title().startswith(ESCAPE)
    assert page.locator("img[src=x]").count() == 0


def test_a_notebook_without_widgets_gets_the_report():
    data, _ = RUN._repr_mimebundle_()
    assert data["text/plain"] == repr(RUN)
    assert "application/vnd.jupyter.widget-view+json" in data


@pytest.fixture
def notebook(tmp_path):
    """The address of a notebook in a JupyterLab of its own, whose one cell is a Run."""
    source = f"import warpsight\nwarpsight.load({str(welcome.FILE)!r})"
    cell = {"cell_type": "code", "id": "run", "source": source, "metadata": {}}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    cells = [cell | {"outputs": [], "execution_count": None}]
    text = json.dumps({"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 5})
    (tmp_path / "run.ipynb").write_text(text)
    homes = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    port, token = unused_port(), os.urandom(16).hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", f"--IdentityProvider.token={token}", f"--notebook-dir={tmp_path}"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen(command, env=os.environ | dict.fromkeys(homes, str(tmp_path))) as server:
        try:
            wait_until_up(server, f"http://127.0.0.1:{port}/api")
            yield f"http://127.0.0.1:{port}/doc/tree/run.ipynb?token={token}"
        finally:
            server.terminate()  # and not kill, so that it ends its kernel


@pytest.mark.slow
@pytest.mark.browser
def test_a_run_plays_in_jupyterlab(notebook, browser):
    with browser.new_page(reduced_motion="reduce") as page:
        page.set_default_timeout(120_000)
        page.goto(notebook)
        page.get_by_text("| Idle").wait_for()
        page.get_by_role("button", name="Run this cell and advance").click()
        expect(page.locator(".ws-figures")).to_contain_text(three_digits(RUN.cycles))
        scrub(page, 5000)
        page.locator(".player .forward").press("ArrowRight")  # the notebook must not take the key
        assert cycle(page) > 5000
        expect(page.locator(".timeline .range")).to_contain_text(f"{RUN.cycles:,}")
