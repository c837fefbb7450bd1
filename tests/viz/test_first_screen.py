"""The shipped run, and links."""

import msgspec
import pytest

from warpsight.sim.errors import InputError
from warpsight.sim.formats.paths import without_folders
from warpsight.sim.run import RunInfo
from warpsight.sim.tables import COLUMNS
from warpsight.viz import welcome
from warpsight.viz.app import link
from warpsight.viz.start import Choice

OWN = Choice("mine.py:build", {"n": 4, "mode": "fast"})


def test_the_shipped_run_is_current():
    shipped, fresh = map(without_folders, (welcome.shipped(), welcome.simulated()))
    stale = [t for t in COLUMNS if getattr(shipped, t).tolist() != getattr(fresh, t).tolist()]
    for field in RunInfo.__struct_fields__:
        if len({msgspec.json.encode(getattr(run, field)) for run in (shipped, fresh)}) > 1:
            stale.append(field)
    assert stale == [], "write it anew with: python -m warpsight.viz.welcome"


@pytest.mark.parametrize(
    "choice",
    [
        Choice("fa4", {"causal": True, "heads": 8}, "b200", True),
        Choice("gemm", {"dtype": "bf16"}, settings={"l2_latency": 100.5}),
        Choice(OWN.kernel, {"n": 8, "mode": "fast"}),
    ],
)
def test_a_link_restores_its_choice(choice):
    assert link.choice_of(link.query_of(choice), OWN) == choice


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"kernel": "other.py:build"}, "not in the catalogue"),
        ({"kernel": "gemm", "gpu": "mine.toml"}, "only those that ship"),
        ({"kernel": "gemm", "params": "M:100"}, "not a multiple"),
        ({"kernel": OWN.kernel, "params": "mode:other"}, "cannot set 'mode'"),
        ({"kernel": OWN.kernel, "params": "extra:/etc"}, "cannot set 'extra'"),
        ({"kernel": "gemm", "set": "sms:many"}, "not a number"),
    ],
)
def test_a_link_names_no_code_file_or_bad_parameter(query, message):
    with pytest.raises(InputError, match=message):
        link.choice_of(query, OWN)
