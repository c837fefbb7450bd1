import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from tests.ring_run import ring_run
from warpsight.sim.errors import InputError
from warpsight.sim.formats import limits, runfile
from warpsight.sim.run import RunInfo
from warpsight.sim.tables import COLUMNS

RUN = ring_run()
GOOD = runfile.to_bytes(RUN)


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


MEMBERS = members_of(GOOD)


def zipped(changes, compression=zipfile.ZIP_STORED, members=MEMBERS):
    """The good file with some members replaced. None removes one."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in (members | changes).items():
            if data is not None:
                archive.writestr(name, data)
    return buffer.getvalue()


def npy(values, dtype=None):
    buffer = io.BytesIO()
    np.save(buffer, np.array(values, dtype))
    return buffer.getvalue()


def header(**changes):
    return zipped({"run.json": json.dumps(json.loads(MEMBERS["run.json"]) | changes)})


def column(table, name, value):
    return zipped({f"{table}/{name}.npy": npy([value] * len(getattr(RUN, table)))})


def error_map(**changes):
    cells = dict.fromkeys(("error", "wrong", "block"), ((0, 0), (0, 0)))
    errors = {"tensor": "D", "shape": [3, 4], "cell": [2, 2], "site": [[-1, -1]] * 2} | cells
    found = {"status": "right", "relative_error": 0, "tolerance": 0.1, "seed": 0}
    return header(verification=found | {"maps": [errors | changes]})


def test_an_error_map_whose_last_cells_are_smaller_opens():
    assert runfile.from_bytes(error_map(), "x").verification.maps[0].shape == (3, 4)


def test_a_run_comes_back_whole(tmp_path):
    runfile.save(RUN, tmp_path / "ré ng.run")
    loaded = runfile.load(tmp_path / "ré ng.run")
    for field in RunInfo.__struct_fields__:
        assert getattr(loaded, field) == getattr(RUN, field)
    for name, dtype in COLUMNS.items():
        assert getattr(loaded, name).dtype == dtype
        assert getattr(loaded, name).tolist() == getattr(RUN, name).tolist()


def test_the_bytes_depend_on_the_run_alone():
    assert runfile.to_bytes(runfile.from_bytes(GOOD, "x")) == GOOD
    dates = {member.date_time for member in zipfile.ZipFile(io.BytesIO(GOOD)).infolist()}
    assert dates == {(1980, 1, 1, 0, 0, 0)}


def test_loading_needs_no_tvm(tmp_path):
    (tmp_path / "a.run").write_bytes(GOOD)
    code = (
        "import sys; from warpsight.sim.formats.runfile import load;"
        "print(load('a.run').kernel, {'tvm', 'torch'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed == "ring set()\n"


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "a.run").write_bytes(GOOD)
    with pytest.raises(TypeError):
        runfile.save(ring_run(notes=[object()]), tmp_path / "a.run")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [GOOD]


def test_files_of_other_releases_open():
    older = {name: None for name in MEMBERS if name.startswith("blocks/")}
    older |= {"ops/bytes.npy": None}
    newer = {"ops/energy.npy": npy([1.5]), "power/watts.npy": npy([700])}
    run = runfile.from_bytes(zipped(older | newer), "x")
    assert len(run.blocks) == 0
    assert run.ops["bytes"].tolist() == [-1] * len(RUN.ops)
    assert runfile.from_bytes(header(colour="green"), "x").kernel == "ring"


class Pipe(io.BytesIO):
    """zipfile cannot go back in it, and so writes each member's size after the member."""

    def seek(self, *_):
        raise OSError


@pytest.mark.parametrize("zip64", [False, True])
def test_a_file_that_was_written_to_a_pipe_opens(zip64):
    with zipfile.ZipFile(pipe := Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"from a pipe"
        for name, data in (MEMBERS | {"später/größe.npy": npy([1])}).items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(data)
    assert runfile.to_bytes(runfile.from_bytes(pipe.getvalue(), "x")) == GOOD


def test_any_flipped_bit_of_the_directory_is_refused_or_changes_nothing():
    origin = {"kind": "measured", "device": "H100", "method": "probes"}
    small = {"format": 1, "kernel": "small", "origin": origin}
    # Nothing refers to these columns, so no other check would miss them.
    kept = "blocks/block.npy", "blocks/sm.npy", "blocks/flops.npy", "patterns/lane.npy"
    members = {"run.json": json.dumps(small)} | dict.fromkeys(kept, npy([3, 4]))
    whole = zipped({}, zipfile.ZIP_DEFLATED, members)
    expected = runfile.to_bytes(runfile.from_bytes(whole, "x"))
    refusals = []
    for bit in range(8 * zipfile.ZipFile(io.BytesIO(whole)).start_dir, 8 * len(whole)):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << bit % 8
        try:
            assert runfile.to_bytes(runfile.from_bytes(bytes(flipped), "x")) == expected, bit
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 8 * len("".join(members))
    assert all("x is damaged" in text or "more than the limit" in text for text in refusals)


def without_an_entry(number):
    """The good file with all of its members, and a well-formed directory that omits one."""
    buffer = io.BytesIO(GOOD)
    with zipfile.ZipFile(buffer, "a") as archive:
        del archive.filelist[number]
        archive.comment = b""  # so that the directory is written again
    return buffer.getvalue()


@pytest.mark.parametrize("number", [0, 20, -1])
def test_a_member_that_the_directory_has_lost_is_missed(number):
    with pytest.raises(InputError, match="does not account for all of its members"):
        runfile.from_bytes(without_an_entry(number), "x")


BAD = {
    "is empty": b"",
    "not a Warpsight run file.": b'{"traceEvents": []}',
    "has no run.json": zipped({"run.json": None}),
    "cut short": GOOD[: len(GOOD) // 2],
    "bytes were changed": GOOD[:100] + bytes(8) + GOOD[108:],
    "disagree about its name": b"spans/stard".join(GOOD.rsplit(b"spans/start", 1)),
    "format 2.*Upgrade": header(format=2, kernel=["another", "shape"]),
    "no format 0": header(format=0),
    "run.json.*cycles": header(cycles="many"),
    "run.json.*truncated": zipped({"run.json": "{"}),
    "nested hundreds": zipped({"run.json": '{"format": 1, "x": ' + "[" * 100_000}),
    "neither stored nor deflated": zipped({}, zipfile.ZIP_BZIP2),
    "spans/warp.npy is not a column": zipped({"spans/warp.npy": npy([print], object)}),
    "length that it states": zipped({"spans/warp.npy": MEMBERS["spans/warp.npy"][:-4]}),
    "columns of spans differ": zipped({"spans/warp.npy": npy([0])}),
    "spans.cause holds a number that is too large": column("spans", "cause", 2**16),
    "spans.warp refers to row 4 of warps": column("spans", "warp", 4),
    "spans.warp refers to row -1": column("spans", "warp", -1),
    "ops.map refers to row -2": column("ops", "map", -2),
    "spans.action holds the unknown code 99": column("spans", "action", 99),
    "blocks.sm holds -2": column("blocks", "sm", -2),
    "its flops is 1000": header(flops=10**400),
    "its clock_mhz is 1e-320": header(clock_mhz=1e-320),
    "site 5, which": column("spans", "site", 5),
    "2 rows of 2 cells in `error`": error_map(error=[[0, 0], [0]]),
    "2 rows of 2 cells in `block`": error_map(block=[[0, 0]]),
    "map of 'D' refers to site 5": error_map(site=[[-1, -1], [-1, 5]]),
    "map of 'D' names a block": error_map(block=[[0, 0], [0, -2]]),
    "map of 'D' has a size": error_map(cell=[0, 2]),
    "more than 256 cells": error_map(shape=[3, 4000]),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(cause):
    with pytest.raises(InputError, match=f"^bad.run .*{cause}"):
        runfile.from_bytes(BAD[cause], "bad.run")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        runfile.load(tmp_path / "none.run")
    with pytest.raises(InputError, match="directory"):
        runfile.load(tmp_path)


@pytest.mark.parametrize(
    ("limit", "words"),
    [("MAX_FILE_BYTES", "run is"), ("MAX_UNPACKED_BYTES", "unpacks"), ("MAX_HEADER_BYTES", "json")],
)
def test_an_oversized_file_is_refused(limit, words, monkeypatch, tmp_path):
    (tmp_path / "a.run").write_bytes(GOOD)
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(InputError, match=f"{words} .*the limit of .* smaller shape"):
        runfile.load(tmp_path / "a.run")
