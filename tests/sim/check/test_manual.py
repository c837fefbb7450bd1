import re
from pathlib import Path

from warpsight.sim.rules import KIND_OF

DOCS = Path(__file__).parents[3] / "docs"


def test_every_code_has_its_section():
    assert re.findall(r"^### `(.*)`", (DOCS / "findings.md").read_text(), re.M) == list(KIND_OF)
