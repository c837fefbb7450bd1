"""The ring benchmark's schedules, and the reading of its clocks."""

import numpy as np
import pytest

from warpsight.kernels.calibration.runner.ring import Shape, schedule_of, summarize
from warpsight.kernels.calibration.runner.tiles import fresh, in_laps, of_gemm, resident


def test_tiles_go_along_a_row_and_then_down():
    lengths, corners = schedule_of(Shape(128, 256), {3: np.array([0, 1, 64])})
    assert lengths[:5].tolist() == [0, 0, 0, 3, 0]
    assert corners[3, :3].tolist() == [[[0, 0], [0, 0]], [[64, 0], [64, 0]], [[0, 128], [0, 256]]]


def test_what_would_measure_something_else_is_refused():
    with pytest.raises(ValueError, match="beyond the pool"):
        schedule_of(Shape(256), {0: np.array([2**14])})
    with pytest.raises(ValueError, match="does not fit"):
        schedule_of(Shape(128, 256, stages=5), {0: np.array([0])})


def test_only_sharers_have_tiles_in_common():
    for tiles in (resident(range(4), Shape(128), sharers=2), fresh(range(4), sharers=2)):
        assert tiles[0].tolist() == tiles[1].tolist()
        assert not set(tiles[1]) & set(tiles[2])
    laps = in_laps(range(4), 8, sharers=2)
    assert laps[0][:6].tolist() == laps[2][:6].tolist() == [0, 1, 2, 3, 0, 1]
    assert set(laps[1]) == {4, 5, 6, 7}


def test_a_gemms_loads_cover_every_output_tile_once():
    tiles = of_gemm(16, Shape(128, 256), 2048)
    a, b = np.concatenate(list(tiles.values()), axis=1)
    assert (a % 32 == b % 32).all()  # the same k-step of both
    assert len(set(zip(a, b, strict=True))) == len(a) == 16 * 8 * 32


def test_the_summary_leaves_out_the_start():
    asked = np.arange(16) * 1000
    clocks = np.array([np.transpose([asked, asked + 40, asked + wait]) for wait in (500, 700)])
    clocks[:, 0, 2] += 5000
    summary = summarize(clocks, stage_bytes=16_000)
    assert summary == {
        "latency": 600,
        "p10": 500,
        "p50": 600,
        "p90": 700,
        "issue": 40,
        "period": 1000,
        "bytes_per_cycle": 32,
        "slowest_pace": 32,
    }
