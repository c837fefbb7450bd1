"""The barriers that a student flips by hand, against worked cases and against the real kernel."""

import pytest

import warpsight
from warpsight.sim.teaching.handoff import TILE_BYTES, Handoff, Setup

ONE_TILE = "LLLTRRR"
MISTAKES = {
    Setup(first_parity=0): {"hang"},
    Setup(announced=2 * TILE_BYTES): {"hang"},
    Setup(arrivals=2): {"hang"},
    Setup(reader_flips=False): {"hang", "wrong", "done"},  # a race may go well
}


def outcomes(setup):
    """Of every order of moves."""
    found, seen, open_ends = set(), set(), [""]
    while open_ends:
        game = Handoff(setup, open_ends.pop())
        barriers = [(each.phase, each.pending, each.bytes) for each in (game.full, game.empty)]
        state = repr((game.done, game.on_its_way, game.held, game.read, barriers))
        if state not in seen:
            seen.add(state)
            found.add(game.outcome)
            open_ends += [game.moves + who for who in "LTR" if game.can_move(who)]
    return found - {"running"}


def test_a_phase_needs_its_arrival_and_its_bytes():
    states = [Handoff(Setup(), ONE_TILE[:count]).full for count in (1, 2, 3, 4)]
    assert [(each.phase, each.pending, each.bytes) for each in states] == [
        (0, 1, 0),
        (0, 0, TILE_BYTES),
        (0, 0, TILE_BYTES),
        (1, 1, 0),
    ]
    assert "full flips to phase 1" in Handoff(Setup(), "LLLT").told
    assert "empty flips to phase 1" in Handoff(Setup(), ONE_TILE).told


def test_moves_that_cannot_be_made_are_left_out():
    assert Handoff(Setup(), "RT<b>LLLLL").moves == "LLL"
    assert Handoff(Setup(), ONE_TILE * 9).moves == ONE_TILE * 3


def test_a_hang_says_what_is_missing():
    game = Handoff(Setup(announced=2 * TILE_BYTES), ONE_TILE)
    assert game.outcome == "hang"
    assert game.why_blocked("R").endswith("phase 0 of full to end, which needs 4,096 more bytes.")
    game = Handoff(Setup(arrivals=2), ONE_TILE)
    assert game.why_blocked("L").endswith("phase 0 of empty to end, which needs 1 more arrival.")


def test_only_the_right_setup_ends_well_in_every_order():
    assert outcomes(Setup()) == {"done"}
    assert {setup: outcomes(setup) for setup in MISTAKES} == MISTAKES


@pytest.mark.slow
@pytest.mark.parametrize("setup", [Setup(), *MISTAKES])
def test_the_real_kernel_fails_just_when_the_game_can(setup):
    assert warpsight.check("lesson-handoff", **setup._asdict()).failed == (setup in MISTAKES)
