"""The scenes, in the order in which they are taught, and which of them a run can fill."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from warpsight.scenes.lettering import one_line
from warpsight.scenes.script import Script, shipped
from warpsight.scenes.shapes import Look, Theme
from warpsight.scenes.storyboard import Beat, Storyboard
from warpsight.scenes.storyboards import (
    attention,
    compare,
    deadlock,
    gpu,
    ladder,
    mbarrier,
    pipeline,
    roofline,
    scheduling,
    softmax,
    tensor_core,
    tiling,
    tma,
)
from warpsight.scenes.subject import Subject, open_subject
from warpsight.sim.analysis.wording import listed
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param
from warpsight.sim.run import Run

_ORIGINS = re.compile(r"\b(simulated|measured|published)\b")


@dataclass(frozen=True)
class Topic:
    name: str
    summary: str
    default: str  # a kernel or a shipped run
    needs: str  # what `fits` asks for, in words
    fits: Callable[[Run], bool]
    storyboard: Callable[[Subject], Storyboard]

    def open(
        self,
        name: str | None,
        params: Mapping[str, Param],
        say: Script | None = None,
        **options: Any,
    ) -> Subject:
        """As `open_subject`, but it refuses a run that does not fit this scene."""
        subject = open_subject(name or self.default, params, **options)
        run = subject.run
        if self.fits(run):
            return replace(subject, say=say or shipped(self.name))
        others = [topic.name for topic in COURSE.values() if topic.fits(run)]
        what = one_line(run.kernel)[:60] + ", which has a fault" * run.failed
        raise InputError(
            f"{self.name} needs {self.needs}, so it does not fit this {run.origin.kind} run of "
            f"{what}. " + (f"Scenes that do: {listed(others)}." if others else "No scene does.")
        )

    def tell(self, subject: Subject, theme: Theme = "dark") -> Storyboard:
        """The storyboard, with the heading's mark in the language of the subject's script."""
        say = subject.say

        def marked(beat: Beat) -> Beat:
            origin = _ORIGINS.sub(lambda word: say(word[0]), beat.source.origin)
            origin = " · ".join(filter(None, [origin, say("translation_note")]))
            return replace(beat, source=beat.source._replace(origin=origin))

        return replace(self.storyboard(subject).each_beat(marked), look=Look(theme, say.language))


_TOPICS = [
    Topic(
        "gpu",
        "Threads, warps, CTAs and SMs; the memories; the tensor core",
        "gemm-step7",
        "a simulated kernel",
        gpu.fits,
        gpu.storyboard,
    ),
    Topic(
        "tiling",
        "From the naive GEMM to tiles, and the loads that they save",
        "gemm-step7",
        "a simulated GEMM",
        tiling.fits,
        tiling.storyboard,
    ),
    Topic(
        "tma",
        "Copying a box of a matrix; bank conflicts; the swizzle",
        "gemm-step7",
        "a simulated kernel that loads tiles by TMA",
        tma.fits,
        tma.storyboard,
    ),
    Topic(
        "tensor-core",
        "The MMA, its accumulator in TMEM, and CTA pairs",
        "gemm-step8",
        "a simulated GEMM that sums in TMEM",
        tensor_core.fits,
        tensor_core.storyboard,
    ),
    Topic(
        "mbarrier",
        "A race for a slot, the barrier that settles it, and the first wait",
        "gemm-step7",
        "a simulated ring of stages with full and empty mbarriers",
        mbarrier.fits,
        mbarrier.storyboard,
    ),
    Topic(
        "pipeline",
        "Data on its way through an SM; the stall; a deeper ring",
        "gemm-step7",
        "a simulated kernel whose TMA loads feed MMAs",
        pipeline.fits,
        pipeline.storyboard,
    ),
    Topic(
        "scheduling",
        "Waves, persistent CTAs and cluster launch control",
        "gemm-step7",
        "a simulated kernel",
        scheduling.fits,
        scheduling.storyboard,
    ),
    Topic(
        "ladder",
        "The nine GEMM steps: each idea, and what it gains",
        "gemm-step7",
        "a simulated step of the GEMM ladder, from gemm-step3 on",
        ladder.fits,
        ladder.storyboard,
    ),
    Topic(
        "softmax",
        "Online softmax with real numbers, then conditional rescaling",
        "fa4",
        "a simulated attention kernel",
        softmax.fits,
        softmax.storyboard,
    ),
    Topic(
        "attention",
        "The traffic that FlashAttention avoids; the mask; GQA; two tiles",
        "fa4",
        "a simulated attention kernel",
        attention.fits,
        attention.storyboard,
    ),
    Topic(
        "roofline",
        "The ridge, batch size, and our kernels under the roof",
        "gemm",
        "a simulated kernel that states its FLOPs",
        roofline.fits,
        roofline.storyboard,
    ),
    Topic(
        "deadlock",
        "A bug running into its hang, and the fix",
        "bug-same-phase",
        "a kernel that hangs, or a bug of the gallery",
        deadlock.fits,
        deadlock.storyboard,
    ),
    Topic(
        "compare",
        "A simulation over its recording",
        "h100-gemm-starved",
        "a measured timeline, such as h100-gemm-starved",
        compare.fits,
        compare.storyboard,
    ),
]
COURSE = {topic.name: topic for topic in _TOPICS}
