import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "with_triton"


@pytest.fixture
def example(tmp_path):
    """Gives an example's file, or that of a copy with one piece of its text replaced."""

    def file_of(name, right="", wrong=""):
        file = EXAMPLES / f"{name}.py"
        if not right:
            return file
        text = file.read_text()
        assert text.count(right) == 1
        (copy := tmp_path / file.name).write_text(text.replace(right, wrong))
        return copy

    return file_of


@pytest.fixture
def main_of():
    return lambda file: runpy.run_path(str(file))["main"]
