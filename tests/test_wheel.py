import shutil
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("has_links", [True, False])
def test_a_wheel_is_whole_even_if_the_checkout_has_no_links(tmp_path, has_links):
    checkout = tmp_path / "checkout"
    shutil.copytree(
        ROOT,
        checkout,
        symlinks=True,
        ignore=shutil.ignore_patterns(
            ".venv", ".git", ".*_cache", "__pycache__", "docs", "tests", "benchmarks"
        ),
    )
    for link in [path for path in checkout.glob("warpsight/*") if path.is_symlink()]:
        if not has_links:  # as git writes it with core.symlinks=false
            target = link.readlink()
            link.unlink()
            link.write_text(str(target))
    packed = {
        each.distribution_path for each in WheelBuilder(str(checkout)).recurse_included_files()
    }
    package = ROOT / "warpsight"
    folders = [package, *(path for path in package.iterdir() if path.is_symlink())]
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    assert packed == {str(f.relative_to(ROOT)) for f in files if "__pycache__" not in f.parts}
