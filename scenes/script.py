"""A scene's words, apart from its pictures: captions and labels by key, in TOML files.

`{name}` in a text stands for a value of the run, and `{name:stage|stages}` for the first word if
that value is 1 and else the second. Nothing else is read as markup, and nothing is ever run.
"""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from warpsight.sim.errors import InputError, too_deep, unknown

FOLDER = Path(__file__).with_name("scripts")
SHARED = ("page", "figures")  # the files of the labels that several scenes use
TABLES = ("captions", "labels")
LANGUAGES = {"en": "English", "ja": "Japanese", "zh": "Chinese"}
PLACEHOLDER = re.compile(r"\{(\w+)(?::([^{}|]*)\|([^{}|]*))?\}")
MAX_BYTES, MAX_LETTERS = 1 << 18, 400  # of a file, and of one text
MAX_DOTS = 100  # in a line, because tomllib's memory grows with the square of a key's parts

Value = int | str  # a float is formatted by the storyboard, which knows how exact it is


@dataclass(frozen=True)
class Script:
    """Call it with a key and the values of that text's placeholders."""

    captions: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    language: str = "en"
    said: dict[str, Mapping[str, Value]] = field(default_factory=dict)  # the last values, by key

    def __call__(self, key: str, /, **values: Value) -> str:
        def filled(placeholder: re.Match[str]) -> str:
            name, one, many = placeholder.groups()
            value = values[name]
            if many is not None:
                return one if value == 1 else many
            return value if isinstance(value, str) else f"{value:,d}"

        self.said[key] = values
        return PLACEHOLDER.sub(
            filled, (self.captions if key in self.captions else self.labels)[key]
        )

    def edited(self, path: Path) -> "Script":
        """With the texts of a file in place of these. It need not hold them all."""
        document = _read(path)
        language = document.pop("language", self.language)
        tables = {name: dict(getattr(self, name)) for name in TABLES}
        try:
            if not isinstance(language, str) or language not in LANGUAGES:
                raise unknown("language", str(language), LANGUAGES)
            for name, texts in document.items():
                if name not in TABLES or not isinstance(texts, dict):
                    raise InputError(f"{name!r} must stand under [captions] or [labels].")
                for key, text in texts.items():
                    if key not in tables[name]:
                        raise unknown(f"key in [{name}]", key, tables[name])
                    tables[name][key] = _checked(key, text, tables[name][key])
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return Script(tables["captions"], tables["labels"], language)

    def toml(self) -> str:
        """The texts that have been said, each under the values that it was given."""
        lines = [
            "# Edit the texts between the quotes, then render with --script FILE. A word in braces",
            "# stands for a value of the run. {n:stage|stages} is the first word if n is 1.",
            *["# Model-translated from English. Once you have checked it, empty translation_note."]
            * bool(self.labels.get("translation_note")),
            f'language = "{self.language}"',
        ]
        for name in TABLES:
            lines += ["", f"[{name}]"]
            for key, text in getattr(self, name).items():
                if key in self.said:
                    given = self.said[key].items()
                    values = [
                        f"{n} = {_quoted(str(v))}" for n, v in given if n in placeholders(text)
                    ]
                    lines += [f"# {', '.join(values)}"] * bool(values)
                    lines.append(f"{key} = {_quoted(text)}")
        return "\n".join(lines) + "\n"


def shipped(scene: str, language: str = "en") -> Script:
    """A scene's own script. What a translation lacks stays in English."""
    files = [
        FOLDER / each / f"{name}.toml"
        for name in (*SHARED, scene)
        for each in dict.fromkeys(["en", language])
    ]
    documents = [tomllib.loads(file.read_text("utf-8")) for file in files if file.exists()]
    captions, labels = (
        {key: text for each in documents for key, text in each.get(name, {}).items()}
        for name in TABLES
    )
    return Script(captions, labels, language)


def placeholders(text: str) -> set[str]:
    return {match[1] for match in PLACEHOLDER.finditer(text)}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "")


def _read(path: Path) -> dict[str, object]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is too large for a script: over {MAX_BYTES >> 10} KB.")
        if any(line.count(b".") > MAX_DOTS for line in content.split(b"\n")):
            raise InputError(f"{path} has a line with over {MAX_DOTS} dots, so it is no script.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it in that encoding.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except RecursionError as error:
        raise too_deep(str(path)) from error


def _checked(key: str, text: object, original: str) -> str:
    if not isinstance(text, str) or len(text) > MAX_LETTERS:
        raise InputError(f"{key} must be a text in quotes, of at most {MAX_LETTERS} letters.")
    known = sorted(placeholders(original))
    if strange := sorted(placeholders(text).difference(known)):
        raise unknown(f"placeholder in {key}", strange[0], known)
    if re.search("[{}]", PLACEHOLDER.sub("", text)):
        raise InputError(f"{key} has a brace that is not part of a placeholder such as {{name}}.")
    return text
