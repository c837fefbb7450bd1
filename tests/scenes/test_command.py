"""What `warpsight render` does before it needs manim."""

import subprocess
import sys
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from tests.cli.test_simulate import assert_refused
from warpsight.cli.commands import cli
from warpsight.scenes.course import COURSE
from warpsight.scenes.script import shipped
from warpsight.sim.errors import InputError

WITHOUT_MANIM = "import sys; sys.modules['manim'] = None; from warpsight.cli import main; main()"


def without_manim(*args, cwd):
    command = [sys.executable, "-c", WITHOUT_MANIM, "render", *args]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def test_the_list_names_every_scene_and_its_kernel(tmp_path):
    rows = [line.split() for line in without_manim("--list", cwd=tmp_path).stdout.splitlines()]
    assert [(row[0], row[-1]) for row in rows] == [(t.name, t.default) for t in COURSE.values()]
    assert rows[0][0] == "gpu"


def test_a_missing_manim_is_answered_with_what_to_install(tmp_path):
    result = without_manim("compare", cwd=tmp_path)
    assert_refused(result, "libcairo2-dev libpango1.0-dev", "pip install 'manim", "make video")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "Name a scene"),
        ("pipelin", "Did you mean 'pipeline'"),
        ("softmax gemm-step7", "Scenes that do: gpu, tiling"),
        ("pipeline stages=9", "Try stages=6"),
        ("pipeline gemm-step7 stages", "Expected name=value"),
        ("pipeline missing.run", "missing.run"),
        ("compare h100-gemm-deep M=4", "takes no parameters"),
        ("pipeline -o lecture.avi", ".mp4, .gif, .png, .html, .pptx"),
        ("gpu --narrate -o still.png", "can hold no sound"),
        ("gpu --narrate --language ja", "speaks only English"),
        ("gpu --voice absent.onnx", "no voice file absent.onnx"),
        ("gpu --script absent.toml", "Cannot read absent.toml"),
        ("gpu --write-script words.toml -o gpu.mp4", "renders nothing"),
        ("all --script words.toml", "belongs to one scene"),
        ("pipeline -o nowhere/lecture.mp4", "no folder nowhere"),
        ("pipeline -o taken.mp4", "taken.srt: it is a folder"),
        ("pipeline fa4 --launch 1", "goes with a trace"),
        ("all fa4", "each scene's own kernel"),
        ("all -o course.mp4", "names a folder"),
    ],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.srt").mkdir()
    error = CliRunner().invoke(cli, ["render", *arguments.split()]).exception
    assert isinstance(error, InputError)
    assert words in str(error)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.srt"]


def render(*arguments):
    return CliRunner().invoke(cli, ["render", *map(str, arguments)])


@pytest.mark.parametrize("language", ["en", "ja"])
def test_a_written_script_tells_the_same_story_with_the_runs_numbers_left_open(
    lecture, tmp_path, language
):
    path = tmp_path / "gpu.toml"
    assert render("gpu", "--language", language, "--write-script", path).exit_code == 0
    text = path.read_text("utf-8")
    assert '# sms = "148"\nsms = ' in text
    assert ("Model-translated" in text) == (language == "ja")

    subject, _ = lecture("gpu", language=language)
    read = replace(subject, say=shipped("gpu").edited(path))
    assert list(COURSE["gpu"].tell(read).texts(2)) == list(COURSE["gpu"].tell(subject).texts(2))

    again = render("gpu", "--write-script", path).exception
    assert "exists. Name a new file" in str(again)
    assert path.read_text("utf-8") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_edited_text_keeps_the_runs_number_and_stays_text(lecture, tmp_path, encoding):
    edit = '[captions]\r\nsms = "<b>{sms}</b> {sms:SM|SMs} für %s"\r\n'
    (path := tmp_path / "mine.toml").write_bytes(edit.encode(encoding))
    subject, _ = lecture("gpu")
    storyboard = COURSE["gpu"].tell(replace(subject, say=shipped("gpu").edited(path)))
    assert "<b>148</b> SMs für %s" in storyboard.texts(1)
    assert "<b>148</b> SMs für %s" not in storyboard.without_captions().texts(1)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'[captions]\nwarpp = "x"', "Unknown key in [captions] 'warpp'. Did you mean 'warp'?"),
        (b'[captions]\nsms = "{count}"', "Unknown placeholder in sms 'count'. Choose from: sms."),
        (b'[captions]\nsms = "{sms.__class__}"', "a brace that is not part of a placeholder"),
        (b"[captions]\nsms = 148", "must be a text in quotes"),
        (b'sms = "x"', "must stand under [captions] or [labels]"),
        (b'language = "fr"', "Unknown language 'fr'"),
        ("[captions]\nsms = “x”".encode(), "not valid TOML"),
        ("[captions]".encode("utf-16"), "not UTF-8"),
        (b"a." * 50_000 + b"a = 1", "over 100 dots"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_script_names_its_fault_and_leaves_the_earlier_video(tmp_path, content, words):
    (script := tmp_path / "mine.toml").write_bytes(content)
    (video := tmp_path / "gpu.mp4").write_bytes(b"earlier")
    error = render("gpu", "--script", script, "-o", video).exception
    assert isinstance(error, InputError)
    assert str(script) in str(error) and words in str(error)
    assert video.read_bytes() == b"earlier"


def test_a_missing_piper_is_answered_with_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    (video := tmp_path / "gpu.mp4").write_bytes(b"earlier")
    error = render("gpu", "--narrate", "-o", video).exception
    assert "pip install piper-tts" in str(error) and "GPL" in str(error)
    assert video.read_bytes() == b"earlier"
