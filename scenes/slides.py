"""Slides through manim-slides: one for each beat, which plays its clip and then waits."""

from pathlib import Path

from manim_slides.config import PresentationConfig, SlideConfig
from manim_slides.convert import PowerPoint, RevealJS

from warpsight.scenes.lettering import one_line
from warpsight.scenes.shapes import PAPER, in_theme
from warpsight.scenes.storyboard import Storyboard

TEMPLATE = Path(__file__).with_name("slides.html")


def write_slides(storyboard: Storyboard, clips: list[Path], path: Path) -> None:
    """As .html or .pptx. A slide's notes are its caption."""
    slides = [
        SlideConfig(file=clip, rev_file=clip, notes=one_line(shot.beat.caption))
        for shot, clip in zip(storyboard.shots, clips, strict=True)
    ]
    paper = in_theme(PAPER, storyboard.look.theme)
    deck = [PresentationConfig(slides=slides, background_color=paper)]
    if path.suffix == ".pptx":
        PowerPoint(presentation_configs=deck).convert_to(path)
    else:
        title = storyboard.chapters[0].title
        page = RevealJS(presentation_configs=deck, template=TEMPLATE, one_file=True, title=title)
        page.convert_to(path)
