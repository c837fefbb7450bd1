"""Two warps hand tiles over through two mbarriers, one move at a time.

The barriers are the model's own. This is the program of the kernel `lesson-handoff`, with the
student in the place of the clock: they choose who moves next.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from warpsight.sim.engine.recorder import Recorder
from warpsight.sim.hardware.mbarrier import BarrierCosts, Mbarrier
from warpsight.sim.launch import Param
from warpsight.sim.tables import NONE, Cause

TILES, TILE_BYTES = 3, 4096
LOADER, TMA, READER = "L", "T", "R"  # who makes a move
LINES = 3  # in the loop of each warp
Outcome = Literal["running", "done", "wrong", "hang"]
CHOICES: dict[str, tuple[Param, ...]] = {
    "first_parity": (1, 0),
    "announced": (TILE_BYTES, 2 * TILE_BYTES),
    "arrivals": (1, 2),
}


class Setup(NamedTuple):
    """The defaults are right, and any other value is a mistake."""

    first_parity: int = 1  # that the loader waits for
    announced: int = TILE_BYTES
    arrivals: int = 1  # that `empty` needs in each phase
    reader_flips: bool = True  # its parity, after each tile


class Handoff:
    def __init__(self, setup: Setup, moves: Iterable[str] = ()) -> None:
        """A move that cannot be made is left out."""
        self.setup, record = setup, Recorder()
        self.full, self.empty = (Mbarrier(record, BarrierCosts(), 0, at) for at in (0, 8))
        self.full.init(1, 0, NONE)
        self.empty.init(setup.arrivals, 0, NONE)
        self.done = {LOADER: 0, READER: 0}  # lines
        self.on_its_way: list[int] = []
        self.held: int | None = None  # the tile in shared memory
        self.read: list[int | None] = []
        self.moves = ""
        self.told = "Nothing has happened yet. Both mbarriers are in phase 0."
        for who in moves:
            if self.can_move(who):
                self._move(who)

    def place(self, who: str) -> tuple[int, int]:
        """A warp's tile, and its next line."""
        return divmod(self.done[who], LINES)

    def parity(self, who: str) -> int:
        """That a warp waits for, on its present tile."""
        tile = self.place(who)[0]
        if who == LOADER:
            return (self.setup.first_parity + tile) % 2
        return tile % 2 if self.setup.reader_flips else 0

    def has_finished(self, who: str) -> bool:
        return self.place(who)[0] == TILES

    def is_blocked(self, who: str) -> bool:
        at_wait = self.place(who)[1] == 0 and not self.has_finished(who)
        return at_wait and not self._awaited(who)[1].has_completed(self.parity(who))

    def can_move(self, who: str) -> bool:
        if who == TMA:
            return bool(self.on_its_way)
        return who in self.done and not (self.has_finished(who) or self.is_blocked(who))

    @property
    def outcome(self) -> Outcome:
        if any(map(self.can_move, (LOADER, TMA, READER))):
            return "running"
        if not all(map(self.has_finished, self.done)):
            return "hang"
        return "done" if self.read == list(range(TILES)) else "wrong"

    def why_blocked(self, who: str) -> str:
        name, barrier = self._awaited(who)
        lacks = [f"{barrier.pending} more arrival{'s' * (barrier.pending > 1)}"] * barrier.pending
        lacks[1:] = [f"{barrier.bytes:,} more bytes"] * (barrier.bytes > 0)
        warp = "loader" if who == LOADER else "reader"
        return (
            f"The {warp} waits for phase {barrier.phase} of {name} to end, "
            f"which needs {' and '.join(lacks)}."
        )

    def _awaited(self, who: str) -> tuple[str, Mbarrier]:
        return ("empty", self.empty) if who == LOADER else ("full", self.full)

    def _move(self, who: str) -> None:
        before = self.full.phase, self.empty.phase
        self.told = {LOADER: self._load, TMA: self._land, READER: self._read}[who]()
        self.moves += who
        if who in self.done:
            self.done[who] += 1
        for name, barrier, phase in zip(
            ("full", "empty"), (self.full, self.empty), before, strict=True
        ):
            if barrier.phase > phase:
                self.told += f" Nothing is missing now, so {name} flips to phase {barrier.phase}."

    def _load(self) -> str:
        tile, line = self.place(LOADER)
        if line == 0:
            return self._pass(LOADER, "loader")
        if line == 1:
            self.full.expect_and_arrive(self.setup.announced, 1, 0, NONE)
            return f"The loader arrives on full, and announces {self.setup.announced:,} bytes."
        self.on_its_way.append(tile)
        return f"The loader asks TMA for tile {tile}, and goes on without waiting for it."

    def _land(self) -> str:
        self.held = self.on_its_way.pop(0)
        self.full.deliver(TILE_BYTES, 0, NONE, NONE, Cause.TMA_LOAD)
        return f"Tile {self.held} lands, and TMA takes its {TILE_BYTES:,} bytes off full's count."

    def _read(self) -> str:
        tile, line = self.place(READER)
        if line == 0:
            return self._pass(READER, "reader")
        if line == 1:
            self.read.append(self.held)
            if self.held == tile:
                return f"The reader reads tile {tile}."
            return f"The reader wants tile {tile}, but reads tile {self.held}. Its result is wrong."
        self.empty.arrive(1, 0, NONE)
        return "The reader arrives on empty, to say that the place may be filled again."

    def _pass(self, who: str, warp: str) -> str:
        (name, barrier), parity = self._awaited(who), self.parity(who)
        if not barrier.phase:
            return f"The {warp} passes at once: a new mbarrier acts as if an odd phase had ended."
        kind = "odd" if parity else "even"
        return (
            f"The {warp} passes: phase {barrier.phase - 1} of {name} has ended, and it is {kind}."
        )
