"""Ctrl-C stops the app in the middle of its work."""

import pytest

from tests.cli.test_interruptions import COMMAND, ENDLESS, press_ctrl_c, started, wait_for
from tests.viz.conftest import unused_port, wait_until_up

pytestmark = pytest.mark.browser

# Only what-if's variants of it are endless.
TUNABLE = f"""{ENDLESS}
def tunable(stages=2):
    from warpsight.kernels.blackwell.step7_roles import build as gemm
    return gemm(128, 128, 128, stages, 128, 1) if stages == 2 else build()
"""


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["build", "tunable"])
def test_ctrl_c_during_a_build_and_during_a_what_if(browser, tmp_path, kernel):
    (tmp_path / "k.py").write_text(TUNABLE)
    url = f"http://127.0.0.1:{(port := unused_port())}"
    command = [*COMMAND, "app", f"k.py:{kernel}", "--no-browser", f"--port={port}"]
    with started(command, tmp_path) as app, browser.new_page() as page:
        wait_until_up(app, f"{url}/_stcore/health")
        page.goto(f"{url}/what-if")
        if kernel == "tunable":
            page.get_by_role("button", name="Try each change").click(timeout=120_000)
        wait_for((tmp_path / "began-1").exists)
        status, said = press_ctrl_c(app)
        assert (status, [line.strip() for line in said[1:]]) == (0, ["Stopping..."])
