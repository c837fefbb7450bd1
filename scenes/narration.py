"""Speaking a storyboard's captions with Piper.

Piper is under the GPL, so Warpsight never imports it. It runs as a program of its own.
"""

import subprocess
import sys
import wave
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from warpsight.scenes.pronunciation import spoken
from warpsight.scenes.storyboard import FADE, Beat, Shot, Sound, Storyboard
from warpsight.sim.errors import InputError

HUB, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PAUSE = 0.25  # seconds between sentences


def find_voice(path: Path | None) -> Path:
    """The user's own voice, or else the default one, which is downloaded once."""
    if path:
        for file in (path, Path(f"{path}.json")):
            if not file.is_file():
                raise InputError(
                    f"There is no voice file {file}. A Piper voice is NAME.onnx, with "
                    "NAME.onnx.json beside it."
                )
    if not (find_spec("piper") and find_spec("huggingface_hub")):
        raise InputError(
            "--narrate needs the voice extra: pip install piper-tts huggingface_hub, or make "
            "voice-install in a checkout. Piper is under the GPL, and runs as a separate program."
        )
    return path or _downloaded()


def _downloaded() -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    try:
        hf_hub_download(HUB, f"{VOICE}.json")
        return Path(hf_hub_download(HUB, VOICE))
    except (OSError, EntryNotFoundError, HfHubHTTPError) as error:
        raise InputError(
            f"The voice {Path(VOICE).stem} is missing, and could not be downloaded from {HUB} on "
            "Hugging Face. Go online once, or name a Piper voice with --voice FILE.onnx."
        ) from error


def narrated(storyboard: Storyboard, voice: Path) -> Storyboard:
    """Each beat with its speech, and as long as that needs."""
    lines = {shot.beat.caption: spoken(shot.beat.caption) for shot in storyboard.shots}
    lines = {caption: line for caption, line in lines.items() if any(map(str.isalnum, line))}
    sounds = dict(zip(lines, speak(list(lines.values()), voice), strict=True))

    def with_speech(beat: Beat) -> Beat:
        return replace(beat, speech=sounds.get(beat.caption))

    return storyboard.each_beat(with_speech)


def speak(lines: list[str], voice: Path) -> list[Sound]:
    with TemporaryDirectory(prefix="warpsight-") as folder:
        (text := Path(folder, "lines.txt")).write_text("\n".join(lines), "utf-8")
        command = [sys.executable, "-P", "-m", "piper", f"--model={voice}", f"--input-file={text}"]
        command += [f"--output-dir={folder}", f"--sentence-silence={PAUSE}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            raise InputError(f"Piper could not speak with the voice {voice}: {reason}")
        files = sorted(Path(folder).glob("*.wav"), key=lambda file: int(file.stem))  # by time
        return [_read(file) for file in files]


def _read(path: Path) -> Sound:
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        return Sound(samples, file.getframerate())


def soundtrack(shots: list[Shot]) -> Sound | None:
    """For shots that follow one another. The voice starts as a beat's picture fades in."""
    speeches = [(shot.start, shot.beat.speech) for shot in shots if shot.beat.speech]
    if not speeches:
        return None
    rate, begin = speeches[0][1].rate, shots[0].start
    track = np.zeros(round((shots[-1].end - begin) * rate), np.int16)
    for start, speech in speeches:
        first = round((start - begin + FADE / 2) * rate)
        track[first : first + len(speech.samples)] = speech.samples
    return Sound(track, rate)
