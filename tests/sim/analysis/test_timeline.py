import numpy as np

from tests.ring_run import ring_run, table
from warpsight.sim.analysis.labels import captions
from warpsight.sim.analysis.release import release_of_spans
from warpsight.sim.analysis.timeline import Place, lanes, places
from warpsight.sim.tables import NONE, Action, Cause, empty


def intervals(run, name, place=(7,)):
    (lane,) = [lane for lane in lanes(run, Place(place)) if lane.name == name]
    return [(t.name, list(zip(t.start.tolist(), t.end.tolist(), strict=True))) for t in lane.tracks]


def test_an_sm_has_lanes_for_roles_then_units_then_barriers():
    names = [lane.name for lane in lanes(ring_run(), Place((7,)))]
    assert names == ["loader", "mma", "epilogue", "TMA loads", "Tensor core", "full", "done"]


def test_a_phase_runs_from_its_first_arrival_to_its_flip():
    assert intervals(ring_run(), "full") == [
        ("full[0]", [(5, 410), (1005, 1410)]),
        ("full[1]", [(505, 910)]),
    ]


def test_copies_in_flight_together_get_a_track_each():
    run = ring_run()
    run.ops["end"][0] = 600
    assert intervals(run, "TMA loads") == [("", [(10, 600), (1010, 1410)]), ("", [(510, 910)])]


def test_ctas_share_tracks_unless_they_are_resident_together():
    lives = [{"start": start, "end": start + 10} for start in (0, 5, 10)]
    run = ring_run(
        ctas=table("ctas", [{"sm": 7, "rank": 0, **life} for life in lives]),
        warps=table("warps", [{"cta": cta, "index": 0, "role": 0} for cta in range(3)]),
        spans=table("spans", [{"warp": warp, **life} for warp, life in enumerate(lives)]),
    )
    assert intervals(run, "loader") == [
        ("warp 0 of CTA slot 0", [(0, 10), (10, 20)]),
        ("warp 0 of CTA slot 1", [(5, 15)]),
    ]


def test_a_role_of_several_warpgroups_gets_a_lane_for_each():
    run = ring_run(
        warps=table("warps", [{"cta": 0, "index": i, "role": 2 * (i < 8)} for i in range(9)]),
        spans=table("spans", [{"warp": warp, "start": 0, "end": 9} for warp in range(9)]),
    )
    roles = [(lane.name, len(lane.tracks)) for lane in lanes(run, Place((7,)))][:3]
    assert roles == [("loader", 1), ("epilogue WG0", 4), ("epilogue WG1", 4)]


def test_places_are_clusters_then_sms_then_the_grid():
    ctas = table("ctas", [{"sm": sm, "rank": sm % 2} for sm in (0, 1, 0, 1)])
    found = places(ring_run(ctas=ctas, ops=empty("ops")))
    assert list(map(str, found)) == ["Cluster on SMs 0, 1", "SM 0", "SM 1", "Whole grid"]


def test_the_grid_has_a_track_for_each_sm():
    assert intervals(ring_run(1), "All SMs", ()) == [("SM 7", [(0, 500)]), ("SM 8", [(0, 500)])]


def test_a_wait_is_released_by_the_load_or_by_the_mma_behind_the_commit():
    run = ring_run(1)
    release = release_of_spans(run, np.flatnonzero(run.spans["cause"] != Cause.BUSY))
    assert run.ops["action"][release.op].tolist() == [Action.TMA_LOAD, Action.MMA, Action.MMA]
    assert run.spans["action"][release.span].tolist() == [Action.TMA_LOAD, *[Action.MMA_COMMIT] * 2]


def test_a_warp_held_by_a_full_queue_is_released_by_the_operation_ahead():
    run = ring_run(2)
    first, second = np.flatnonzero(run.ops["action"] == Action.MMA)
    run.ops["after"][second] = first
    run.spans[["cause", "end", "signal", "op"]][1] = (Cause.TENSOR_CORE, 450, NONE, second)
    assert release_of_spans(run, np.array([1])).op.tolist() == [first]


def test_nothing_releases_work_or_a_deadlock():
    run = ring_run(1)
    run.spans["cause"][1] = Cause.DEADLOCK
    run.spans["op"][0] = 0  # the load that this span issued
    release = release_of_spans(run, np.array([0, 1]))
    assert release.span.tolist() == release.op.tolist() == [NONE, NONE]


def test_a_copy_is_described_by_its_tile_and_its_slot():
    texts, which = captions(ring_run(), "ops", np.array([3]))
    assert texts[which[0]] == ("TMA load A", "A[128:256, 64:128], writes A_smem[1], 16,384 bytes")
