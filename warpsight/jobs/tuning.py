"""Searching a kernel's knobs: each by itself, and then combinations round the best so far.

Tiles and stages compete for shared memory, so changing one at a time gets stuck. Each *design*,
which is a value for every knob but the ring's depth, is therefore given the deepest ring that fits.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from warpsight.jobs.knobs import Knobs, Values
from warpsight.jobs.sweep import SweepOutcome
from warpsight.jobs.trials import Trial, Trials, Variant, trial_of
from warpsight.jobs.vetting import Vetting

MAX_VARIANTS = 40  # that are built and simulated
MAX_VETTED = 6
MAX_COMBINATIONS = 5  # that are listed
WORTH_IT = 1.01  # a smaller speed-up is within the model's noise
HOPELESS = 1.4  # times the time of a design with as many stages
Change = frozenset[tuple[str, int]]  # the knobs that differ from the run's
UNCHANGED: Change = frozenset()


class Search:
    def __init__(self, knobs: Knobs, trials: Trials) -> None:
        self.knobs, self.trials = knobs, trials
        self.tried: dict[Change, Trial] = {UNCHANGED: trial_of(knobs.run)}
        self.other_problems: set[Change] = set()
        self.passed: dict[Change, str] = {}  # what was done to vet each
        self.rejected: set[Change] = set()
        self.vetting = Vetting(knobs, trials)
        self.built, self.budget = 0, trials.affordable(MAX_VARIANTS)

    def find_best(self) -> Change | None:
        """The fastest change that is worth making and passes its checks."""
        self._try(self._single_changes())
        while True:
            while self._try(self._deeper_rings()) or self._try(self._near_best()):
                pass
            best = self._best()
            if not best or best in self.passed:
                return best or None
            if len(self.passed) + len(self.rejected) >= MAX_VETTED:
                return min(self.passed, key=self.time_us, default=None)
            if self._vet(best):
                return best
            if self.vetting.own_error:
                return None
            # Find the knob at fault, or its combinations would all be next.
            for part in sorted(best) if len(best) > 1 else ():
                self._vet(frozenset([part]))

    def time_us(self, change: Change) -> float:
        """Infinite for a change that cannot be made."""
        is_out = change in self.other_problems or any(bad <= change for bad in self.rejected)
        return (not is_out and self.tried[change].outcome.time_us) or float("inf")

    def is_worth_it(self, change: Change) -> bool:
        """Whether it beats every part of itself, down to no change at all."""
        parts = (self.time_us(part) for part in self.tried if part < change)
        return self.time_us(change) * WORTH_IT <= min(parts, default=0)

    def worth_listing(self) -> list[Change]:
        """Each single change, and the combinations that gain most or that failed their checks."""
        combinations = [change for change in self.tried if len(change) > 1]
        gains = sorted(filter(self.is_worth_it, combinations), key=self.time_us)
        singles = (change for change in self.tried if len(change) == 1)
        listed = [*filter(self._is_news, singles), *gains[:MAX_COMBINATIONS]]
        return list(dict.fromkeys([*listed, *self.passed, *self.rejected]))

    def _is_news(self, single: Change) -> bool:
        ((name, _),), outcome, run = single, self.tried[single].outcome, self.knobs.run
        if self.knobs.is_guess(name):
            return self.is_worth_it(single)
        # Where the kernel was left to choose, one value is the very one that it chose.
        same = (outcome.cycles, outcome.shared_bytes) == (run.cycles, run.shared_bytes)
        return single not in self.other_problems and not (same and self.knobs.values[name] is None)

    def _best(self) -> Change:
        return min(filter(self.is_worth_it, self.tried), key=self.time_us, default=UNCHANGED)

    def _vet(self, change: Change) -> bool:
        if change in self.passed or change not in self.tried or self.tried[change].outcome.error:
            return change in self.passed
        has_passed, words = self.vetting.of(dict(change))
        if has_passed:
            self.passed[change] = words
        else:
            self.rejected.add(change)
            self.tried[change] = Trial(SweepOutcome(error=words))
        return has_passed

    def _try(self, changes: Iterable[Change]) -> bool:
        new = [change for change in dict.fromkeys(changes) if change not in self.tried]
        new = new[: self.budget - self.built]
        self.built += len(new)
        results = self.trials.simulate([Variant(dict(change)) for change in new])
        for change, trial in zip(new, results, strict=True):
            self.tried[change] = self._judged(change, trial)
        return bool(new)

    def _judged(self, change: Change, trial: Trial) -> Trial:
        first = self.tried[UNCHANGED]
        if trial.outcome.error:
            return trial
        if (trial.outcome.tensors, trial.useful_flops) != (
            first.outcome.tensors,
            first.useful_flops,
        ):
            self.other_problems.add(change)
        elif trial.flops < 0.51 * first.flops:  # less padding can save some, but not so many
            error = f"It issues only {trial.flops / first.flops:.0%} of the MMAs' FLOPs."
            return replace(trial, outcome=SweepOutcome(error=error))
        return trial

    # What to try

    def _with(self, change: Change, values: Values) -> Change:
        merged = {**dict(change), **values}.items()
        return frozenset((name, value) for name, value in merged if value != self.knobs.now[name])

    def _single_changes(self) -> Iterator[Change]:
        knobs, room = self.knobs, self.tried[UNCHANGED].room
        for name in sorted(knobs.now, key=knobs.is_guess):  # the budget may not reach the last
            now = knobs.now[name]
            values = knobs.steps(name, now)
            if name == knobs.depth and room:
                if room.most <= now:
                    self.tried[frozenset({(name, now + 1)})] = Trial(SweepOutcome(error=room.why))
                values += [more for more in (room.most, 2 * now) if now < more <= room.most]
            yield from (frozenset({(name, value)}) for value in values)

    def _near_best(self) -> Iterator[Change]:
        """All the gains of single changes together, and each step from the best."""
        best, knobs = self._best(), self.knobs
        if not best:
            return
        gains = [change for change in self.tried if len(change) == 1 and self.is_worth_it(change)]
        gains.sort(key=self.time_us, reverse=True)  # of one knob's values, the best comes last
        yield self._fitted(self._with(UNCHANGED, dict(part for gain in gains for part in gain)))
        for name, first in knobs.now.items():
            for value in knobs.steps(name, dict(best).get(name, first)):
                if name == knobs.depth:
                    room = self.tried[best].room
                    if not (room and value > room.most) and self._is_promising(name, value):
                        yield self._with(best, {name: value})
                elif self._is_promising(name, value):
                    yield self._fitted(self._with(best, {name: value}))

    def _is_promising(self, name: str, value: int) -> bool:
        """Whether a value did well enough by itself to be tried with others."""
        alone = frozenset({(name, value)})
        if alone not in self.tried:
            return True
        if error := self.tried[alone].outcome.error:
            # An SM's room depends on the other knobs. A refusal by TVM or a fault is taken not to.
            return alone not in self.rejected and ("shared memory" in error or "registers" in error)
        if self.knobs.is_guess(name):
            return self.is_worth_it(alone)
        is_switch = isinstance(value, bool) and alone not in self.other_problems
        return is_switch or self.time_us(alone) < HOPELESS * self.time_us(UNCHANGED)

    def _is_hopeless(self, change: Change) -> bool:
        rivals = (each for each in self.tried if self._depth(each) == self._depth(change))
        return self.time_us(change) >= HOPELESS * min(map(self.time_us, rivals))

    def _depth(self, change: Change) -> int:
        name = self.knobs.depth
        return dict(change).get(name, self.knobs.now[name]) if name else 0

    def _design(self, change: Change) -> Change:
        return frozenset(part for part in change if part[0] != self.knobs.depth)

    def _of_design(self, change: Change) -> list[Change]:
        return [each for each in self.tried if self._design(each) == self._design(change)]

    def _fitted(self, change: Change) -> Change:
        """With no more stages than its design is known to have room for."""
        rooms = (self.tried[each].room for each in self._of_design(change))
        room = next(filter(None, rooms), None)
        if self.knobs.depth and room and room.most < self._depth(change):
            return self._with(change, {self.knobs.depth: room.most})
        return change

    def _deeper_rings(self) -> Iterator[Change]:
        """For each design, the next depth on the way to the deepest that works."""
        if not (name := self.knobs.depth):
            return
        for design in dict.fromkeys(map(self._design, sorted(self.tried, key=self.time_us))):
            own = self._of_design(design)
            with_depth = partial(self._with, design)
            works = [change for change in own if self.time_us(change) < float("inf")]
            if any(self.knobs.is_guess(n) and not self._is_promising(n, v) for n, v in design):
                continue
            if not works:  # a shallow ring tells how many stages fit
                lowest = min(map(self._depth, own))
                errors = (self.tried[change].outcome.error or "" for change in own)
                if lowest > 2 and all("shared memory" in error for error in errors):
                    yield with_depth({name: max(lowest // 2, 2)})
            elif not all(map(self._is_hopeless, works)) and (room := self.tried[works[0]].room):
                depths = range(room.most, max(map(self._depth, works)), -1)
                deeper = (with_depth({name: d}) for d in depths if self._is_promising(name, d))
                yield from [change for change in deeper if change not in self.tried][:1]
