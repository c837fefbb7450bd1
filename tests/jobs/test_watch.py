import os
from contextlib import suppress

import pytest

from tests.jobs.test_build import KERNEL
from warpsight import InputError
from warpsight.jobs.prepare import prepare
from warpsight.jobs.watch import Watch


@pytest.mark.parametrize(
    ("kernel", "sizes"),
    [("k.py:kernel", "BLOCKS = 2"), ("k.py:kernel", "BLOCKS = ("), ("k:kernel", "BLOCKS = 2")],
    ids=["file", "broken", "module"],
)
def test_a_save_of_an_imported_module_is_noticed(tmp_path, monkeypatch, kernel, sizes):
    monkeypatch.chdir(tmp_path)
    for name, text in {"k.py": KERNEL, "sizes.py": sizes, "other.py": ""}.items():
        (tmp_path / name).write_text(text)
    watch = Watch(kernel)
    with suppress(InputError):
        prepare(kernel, {})
    os.utime("other.py", (1, 1))
    assert not watch.has_changed()
    (tmp_path / "sizes.py").unlink()  # as some editors do first
    assert not watch.has_changed()
    (tmp_path / "sizes.py").write_text("BLOCKS = 3")
    assert watch.has_changed()


def test_a_save_during_the_first_build_is_noticed(tmp_path):
    (tmp_path / "k.py").write_text(KERNEL)
    (tmp_path / "sizes.py").write_text("BLOCKS = 2; open(__file__, 'w').write('BLOCKS = 3')")
    watch = Watch(kernel := f"{tmp_path}/k.py:kernel")
    prepare(kernel, {})
    assert watch.has_changed()
