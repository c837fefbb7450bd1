"""The released name of `captions`, for programs that import it."""

from warpsight.sim.analysis.state.captions import captions as story

__all__ = ["story"]
