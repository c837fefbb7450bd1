"""Where a run's time goes, in the few kinds that have a colour each."""

from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.run import Run
from warpsight.viz.palette import by_colour


def losses(run: Run) -> dict[str, float]:
    """Shares of the time by colour, the largest first. A script names each as `lost_COLOUR`."""
    breakdown = diagnose(run).breakdown
    assert breakdown
    shares = by_colour({reason: breakdown.share(reason) for reason in Reason})
    del shares["tensor"]
    return dict(sorted(shares.items(), key=lambda each: -each[1]))
