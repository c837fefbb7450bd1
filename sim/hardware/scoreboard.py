"""A warp's scoreboard: what it has started, and may later have to wait for."""

from collections import deque

from warpsight.sim.engine.warp import NOTHING, Completion


class CommitGroups:
    """Asynchronous operations that complete in order, and are waited for a group at a time."""

    def __init__(self) -> None:
        self.latest = NOTHING
        self._committed: deque[Completion] = deque(maxlen=64)

    def commit(self) -> None:
        self._committed.append(self.latest)

    def all_but(self, pending: int) -> Completion:
        """When at most `pending` groups are unfinished."""
        return self._committed[-1 - pending] if len(self._committed) > pending else NOTHING


class Scoreboard:
    def __init__(self) -> None:
        # The last result that is on its way to registers, from each of the places in `Work.needs`.
        self.results = dict.fromkeys(("shared", "global", "tmem", "mma"), NOTHING)
        self.tmem_store = NOTHING
        self.mmas, self.bulk_stores, self.copies = CommitGroups(), CommitGroups(), CommitGroups()
