"""How many of the narration's words a small Whisper model gets back.

    pip install transformers
    python benchmarks/video_speech.py [SCENE ...] [--every N] [--model openai/whisper-base]

It needs the voice extra. Whisper gets no hint of the subject. A caption and what was heard are
both put into spoken form first, so that "5 µs" matches "five microseconds". The words that count
as heard are those that the two have in common, in order.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

import numpy as np
from scipy.signal import resample_poly

from warpsight.scenes.course import COURSE
from warpsight.scenes.narration import find_voice, speak
from warpsight.scenes.pronunciation import spoken

TARGET = 0.9
GREEDY = {"language": "en", "num_beams": 1}
RATE, WINDOW = 16_000, 29  # what Whisper hears at once: samples a second, and seconds


def passages(captions: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """As many captions together as fit in Whisper's window, with their sound."""
    text, audio = "", np.zeros(0, np.float32)
    sounds = speak([spoken(caption) for caption in captions], find_voice(None))
    for caption, sound in zip(captions, sounds, strict=True):
        if len(audio) / RATE + sound.seconds > WINDOW:
            yield text, audio
            text, audio = "", audio[:0]
        samples = resample_poly(sound.samples / 2**15, RATE, sound.rate)
        text, audio = f"{text} {caption}", np.concatenate([audio, samples, np.zeros(RATE // 2)])
    yield text, audio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=list(COURSE))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth caption")
    parser.add_argument("--model", default="openai/whisper-base")
    arguments = parser.parse_args()

    storyboards = (COURSE[name].tell(COURSE[name].open(None, {})) for name in arguments.scenes)
    captions = [shot.beat.caption for each in storyboards for shot in each.shots]
    captions = captions[:: arguments.every]
    sys.modules["kernels"] = None  # or transformers takes our folder for a package of its own
    from transformers import pipeline

    plain = {"use_kernels": False}
    whisper = pipeline("automatic-speech-recognition", arguments.model, model_kwargs=plain)

    def words(text: str) -> list[str]:
        joined = re.sub(r"(?<=[A-Z])-|-(?=eigh)|'(?=s\b)", "", spoken(text))  # "S-M's" is one word
        return whisper.tokenizer.normalize(joined).split()

    total, lost = 0, Counter[str]()
    for text, audio in passages(captions):
        heard = whisper(audio.astype(np.float32), generate_kwargs=GREEDY)["text"]
        said = words(text)
        total += len(said)
        changes = SequenceMatcher(None, said, words(heard), autojunk=False).get_opcodes()
        lost.update(word for kind, a, b, *_ in changes if kind != "equal" for word in said[a:b])
    share = 1 - lost.total() / total
    print(f"{arguments.model} got {share:.1%} of {total:,} words in {len(captions)} captions.")
    print("Lost most often:", ", ".join(f"{word} ({n})" for word, n in lost.most_common(30)))
    if share < TARGET:
        sys.exit(f"That is under the target of {TARGET:.0%}.")


if __name__ == "__main__":
    main()
