"""`warpsight render`."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warpsight.cli import options
from warpsight.cli.output import check_destinations
from warpsight.progress import counting, showing_progress
from warpsight.sim.errors import InputError, unknown
from warpsight.sim.formats.atomic import replacing

if TYPE_CHECKING:
    from warpsight.scenes.script import Script
    from warpsight.scenes.storyboard import Storyboard

FORMATS = (".mp4", ".gif", ".png", ".html", ".pptx")
SLIDES, SILENT = (".html", ".pptx"), (".gif", ".png")
WHOLE_COURSE = "all"
PACKAGES = "libcairo2-dev libpango1.0-dev pkg-config fonts-liberation"


class Quality(StrEnum):
    LOW = "low"
    HIGH = "high"


class Theme(StrEnum):
    DARK = "dark"
    LIGHT = "light"


class Language(StrEnum):
    EN = "en"
    JA = "ja"
    ZH = "zh"


def command(
    scene: Annotated[
        str | None, typer.Argument(metavar="SCENE", help="A name from --list, or all.")
    ] = None,
    subject: Annotated[
        str | None, typer.Argument(metavar="[KERNEL | RUN]", help="Default: the scene's own.")
    ] = None,
    pairs: options.Pairs = None,
    gpu: options.Gpu = None,
    launch: options.LaunchNumber = None,
    quality: Annotated[
        Quality, typer.Option(help="low is a 480p15 draft, and high is 1080p30.")
    ] = Quality.HIGH,
    chapter: Annotated[
        int | None, typer.Option(metavar="N", help="Only this chapter, from 1.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            help="A .mp4, .gif or .png, or slides as .html or .pptx; a folder for all.",
        ),
    ] = None,
    theme: Annotated[Theme, typer.Option(help="The background.")] = Theme.DARK,
    language: Annotated[
        Language, typer.Option(help="Japanese and Chinese are model-translated.")
    ] = Language.EN,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take captions and labels from this file.")
    ] = None,
    write_script: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write them for editing, and render nothing."),
    ] = None,
    no_captions: Annotated[
        bool, typer.Option("--no-captions", help="Leave the captions out of the picture.")
    ] = False,
    narrate: Annotated[
        bool, typer.Option("--narrate", help="Speak the English captions. Needs the voice extra.")
    ] = False,
    voice: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Narrate with this Piper voice, a .onnx.")
    ] = None,
    list_scenes: Annotated[bool, typer.Option("--list", help="Name the scenes.")] = False,
) -> None:
    """Make a lecture video or slides from a kernel or a run."""
    from warpsight.scenes.course import COURSE  # no other command should wait for it
    from warpsight.scenes.narration import find_voice, narrated
    from warpsight.scenes.script import shipped

    if list_scenes:
        width = max(len(topic.summary) for topic in COURSE.values())
        for topic in COURSE.values():
            print(f"{topic.name:<13}{topic.summary:<{width}}  {topic.default}")
        return
    if scene == WHOLE_COURSE:
        if subject or gpu or launch is not None:
            raise InputError("all uses each scene's own kernel. Name one scene to choose another.")
        if script or write_script:
            raise InputError("A script belongs to one scene. Name that scene in place of all.")
        paths = _course_paths(list(COURSE), output or Path("course"))
    elif scene in COURSE:
        paths = {scene: output or Path(f"{scene}.mp4")}
    elif scene is None:
        raise InputError(f"Name a scene: {', '.join(COURSE)}, or {WHOLE_COURSE}.")
    else:
        raise unknown("scene", scene, [*COURSE, WHOLE_COURSE])
    narrate = narrate or voice is not None
    if write_script:
        _check_script_output(write_script, rendering=bool(output or narrate))
    elif scene != WHOLE_COURSE:
        _check_output(paths[scene], narrate)

    scripts = {name: shipped(name, language) for name in paths}
    if script:
        scripts[scene] = scripts[scene].edited(script)
    if narrate and any(each.language != Language.EN for each in scripts.values()):
        raise InputError("--narrate speaks only English. Leave it out, or use an English script.")
    voice = find_voice(voice) if narrate else None
    if scene == WHOLE_COURSE:
        _make_folder(list(paths.values()))

    subject, code, pairs = _sorted_arguments(subject, pairs or [])
    params = options.parse_params(pairs)
    for name, path in paths.items():
        with showing_progress() as progress:
            opened = COURSE[name].open(
                subject, params, scripts[name], gpu=gpu, code=code, launch=launch, progress=progress
            )
            if not write_script:
                _require_manim(slides=path.suffix.lower() in SLIDES)
            storyboard = COURSE[name].tell(opened, theme.value)
            if chapter is not None:
                storyboard = storyboard.only(chapter)
            if no_captions or write_script:
                storyboard = storyboard.without_captions()
            if voice:
                progress(f"Speaking the captions of {name}")
                storyboard = narrated(storyboard, voice)
        if write_script:
            _write_script(storyboard, opened.say, write_script)
        else:
            _write(storyboard, path, quality)


def _sorted_arguments(
    subject: str | None, pairs: list[str]
) -> tuple[str | None, str | None, list[str]]:
    """Parameters may come with no kernel, for the scene's own. A run may come with its kernel."""
    if subject and subject.partition("=")[0].isidentifier() and "=" in subject:
        return (subject, None, pairs) if Path(subject).exists() else (None, None, [subject, *pairs])
    if pairs and "=" not in pairs[0]:
        return subject, pairs[0], pairs[1:]
    return subject, None, pairs


def _course_paths(scenes: list[str], folder: Path) -> dict[str, Path]:
    if folder.suffix.lower() in FORMATS:
        raise InputError(f"all makes {len(scenes)} videos, so -o names a folder, not {folder}.")
    return {scene: folder / f"{n:02}-{scene}.mp4" for n, scene in enumerate(scenes, start=1)}


def _make_folder(paths: list[Path]) -> None:
    _require_manim()
    try:
        paths[0].parent.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {paths[0].parent}: {error.strerror}.") from error
    for path in paths:
        _check_output(path)


def _check_output(path: Path, narrate: bool = False) -> None:
    check_destinations(path)
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(FORMATS)}.")
    if narrate and path.suffix.lower() in SILENT:
        raise InputError(f"{path} can hold no sound. Leave out --narrate, or write a .mp4.")
    if path.suffix.lower() == ".mp4":
        check_destinations(path.with_suffix(".srt"))


def _check_script_output(path: Path, rendering: bool) -> None:
    if rendering:
        raise InputError("--write-script renders nothing, so it takes no -o or --narrate.")
    check_destinations(path)
    if path.is_file() and path.stat().st_size:  # it may hold an evening's edits
        raise InputError(f"{path} exists. Name a new file, or render from it with --script {path}.")


def _require_manim(slides: bool = False) -> None:
    try:
        import_module("manim")
        if slides:
            import_module("manim_slides")
    except ImportError as error:
        raise InputError(
            f"Rendering needs manim ({error}). On Debian: sudo apt-get install {PACKAGES}, then "
            "pip install 'manim>=0.22' 'av>=18' manim-slides, or make video in a checkout."
        ) from error


def _write_script(storyboard: "Storyboard", script: "Script", path: Path) -> None:
    list(storyboard.texts())  # a picture asks for its labels only as it is drawn
    with replacing(path) as file:
        file.write(script.toml().encode())
    print(f"Wrote {path}. Edit it, then render with --script {path}.")


def _write(storyboard: "Storyboard", path: Path, quality: Quality) -> None:
    from warpsight.scenes.export import QUALITIES, export

    with counting(f"Seconds of {path.name}") as count:
        export(storyboard, path, QUALITIES[quality], count)
    kind = path.suffix.lower()
    print(f"Wrote {path}" + f" and {path.with_suffix('.srt')}" * (kind == ".mp4"))
    for number, (title, start, _) in enumerate(storyboard.contents() if kind == ".mp4" else (), 1):
        print(f"  {number}  {int(start // 60)}:{int(start % 60):02}  {title}")
