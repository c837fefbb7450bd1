"""The lessons in order. Each uses only terms that it or an earlier one has defined."""

from warpsight.viz.app.lessons import (
    attention,
    banks,
    coalescing,
    fusion,
    latency,
    layouts,
    mbarrier,
    pairs,
    pipeline,
    roofline,
    tcgen05,
    tiling,
    tma,
    warps,
    waves,
)

_IN_ORDER = (
    *(warps, coalescing, tiling, banks),
    *(tma, mbarrier, tcgen05, layouts, latency, pipeline, pairs),
    *(waves, roofline, attention, fusion),
)
LESSONS = {each.LESSON.name.lower(): each.LESSON for each in _IN_ORDER}
