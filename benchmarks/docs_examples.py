"""Reruns the manual's examples, and rewrites the output that it shows for them.

python benchmarks/docs_examples.py [PAGE.md ...]    # by default, the README and all of docs/

A `text` block holds the output of the command before it. The comment above the block says how much:

<!-- output -->                     all of it
<!-- output: ^error -->             from the first line that matches, to the end of its paragraph
<!-- output: ^error .. ^Checked --> from that line until just before the next one that matches
<!-- output: ^error .. 3 -->        three lines from that one
<!-- output: ^error ; ^Checked -->  several such parts, in order, with "…" for what lies between
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"^(?:<!-- output(?:: (?P<parts>[^\n]*))? -->\n)?"
    r"```(?P<language>sh|text|python)\n(?P<body>.*?)^```",
    re.M | re.S,
)
PROGRESS = re.compile(r"^Computing .*: [\d,]+ of [\d,]+\n", re.M)  # which a busy machine adds


def excerpt(output: str, parts: str | None) -> str:
    lines = [line.rstrip() for line in output.strip("\n").splitlines()]
    if parts is None:
        return "\n".join(lines) + "\n"
    shown: list[str] = []
    end = 0
    for part in parts.split(" ; "):
        first, _, last = part.partition(" .. ")
        start = find(first, lines, end)
        if start == len(lines):
            raise ValueError(f"No line matches {first!r} in:\n{output}")
        between = lines[end:start]
        if shown:
            shown += ["…"] if any(between) else between
        end = start + int(last) if last.isdigit() else find(last or "^$", lines, start + 1)
        shown += lines[start:end]
    return "\n".join(shown).rstrip() + "\n"


def find(pattern: str, lines: list[str], start: int) -> int:
    return next((n for n in range(start, len(lines)) if re.search(pattern, lines[n])), len(lines))


def output_of(words: list[str], folder: Path) -> str:
    """What a reader sees, less the lines of progress, which go to standard error."""
    is_run = words[:2] == ["warpsight", "run"]  # whose report goes there too
    done = subprocess.run(
        [sys.executable, "-m", *words] if words[0] == "warpsight" else words,
        cwd=folder,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if is_run else subprocess.PIPE,
        text=True,
    )
    if done.returncode not in (0, 1) or not (done.stdout or words[0] == "sed"):
        sys.exit(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr or ''}")
    return PROGRESS.sub("", done.stdout)


def writes_a_file(words: list[str]) -> bool:
    return words[0] == "sed" or (words[:2] == ["warpsight", "simulate"] and "-o" in words)


def renewed(text: str, folder: Path) -> str:
    """Only the commands whose output is shown are run, and those whose files they may need."""
    commands: list[list[str]] = []

    def renew(block: re.Match[str]) -> str:
        if block["language"] == "sh":
            lines = block["body"].replace("\\\n", " ").splitlines()
            commands.extend(filter(None, (shlex.split(line, comments=True) for line in lines)))
        elif block["language"] == "python" and (named := re.match(r"# (\w+\.py)\n", block["body"])):
            (folder / named[1]).write_text(block["body"])
        elif block["language"] == "text":
            *earlier, last = commands
            commands.clear()
            for words in filter(writes_a_file, earlier):
                output_of(words, folder)
            opening = text[block.start() : block.start("body")]
            return f"{opening}{excerpt(output_of(last, folder), block['parts'])}```"
        return block[0]

    return BLOCK.sub(renew, text)


def main() -> None:
    named = [Path(name) for name in sys.argv[1:]]
    for page in named or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        with tempfile.TemporaryDirectory() as name:
            # The tutorial's reader has copied an example. Other pages' readers are in a checkout.
            folder = shutil.copytree(ROOT / "examples", Path(name) / "reader")
            shutil.copytree(ROOT / "examples", folder / "examples")
            before = page.read_text()
            after = renewed(before, folder)
        if after != before:
            page.write_text(after)
            print(f"Rewrote {page.name}", flush=True)


if __name__ == "__main__":
    main()
