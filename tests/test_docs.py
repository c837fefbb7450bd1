"""The examples of the README and the docs, run page by page in a copy of examples/.

| A block of | Is |
| sh | run line by line. A command that needs a GPU or a screen only has its options checked |
| text | held against the output of the command before it. See `is_quoted_from` |
| python | saved if its first line is `# name.py`, and else run, apart if it needs manim |
| toml | read as a GPU file |
"""

import gzip
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import warpsight
from benchmarks.docs_examples import renewed
from tests.traces import RANGES, iket
from warpsight.cli.commands import cli
from warpsight.sim.gpu import load_gpu

ROOT = Path(__file__).parent.parent
COMMANDS = typer.main.get_command(cli).commands
NOT_RUN = ("measure", "calibrate", "app", "render")
QUICK = ("README.md", "reference.md", "videos.md")  # the other pages are left to `make test-slow`
TOLERANCE = 0.2  # for a quoted figure, so that the docs outlive small changes of the model
NUMBER = r"(?<![\w:.])(\d+(?:,\d{3})*(?:\.\d+)?)(?!\w)"


def blocks_of(page):
    return re.findall(r"^```(sh|text|python|toml)\n(.*?)^```", page.read_text(), re.M | re.S)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks_of(page)]


def needs_manim(block):
    return "warpsight.scenes.lecture" in block


def save_recording(path):
    warpsight.load("h100-gemm-deep").save(path)


READERS_KERNEL = """
from warpsight.kernels.simt import naive
def build(n=1, **others):
    return naive.gemm(32 * n, 32, 32, 32)
"""
# What the pages take their reader to have already.
READERS_FILES = {
    "fa4.run": save_recording,
    "before.run": save_recording,
    "after.run": save_recording,
    "mine.run": save_recording,
    "my_kernel.py": lambda path: path.write_text(READERS_KERNEL),
    "mine.toml": lambda path: shutil.copy(ROOT / "sim/gpus/h200.toml", path),
    "trace.json.gz": lambda path: path.write_bytes(gzip.compress(iket())),
    "launches.json": lambda path: path.write_bytes(iket(*[RANGES] * 3)),
}


def is_quoted_from(line, output):
    """The words must match, and the figures roughly. Spacing is free, and "…" is any text."""
    parts = re.split(NUMBER, " ".join(line.split()))
    pattern = NUMBER.join(re.escape(words).replace("…", ".*?") for words in parts[::2])
    quoted = pytest.approx(numbers(parts[1::2]), rel=TOLERANCE)
    found = re.finditer(f"(?={pattern})", " ".join(output.split()))
    return any(numbers(match.groups()) == quoted for match in found)


def numbers(texts):
    return [float(text.replace(",", "")) for text in texts]


def run_command(line):
    """What it prints. A line that installs, or that is for another machine, is passed over."""
    program, *words = shlex.split(line, comments=True) or [""]
    if program == "warpsight" and words[0] in NOT_RUN:
        COMMANDS[words[0]].make_context(words[0], words[1:])
        return ""
    if program not in ("warpsight", "sed"):
        return ""
    command = [sys.executable, "-m", program] if program == "warpsight" else [program]
    done = subprocess.run([*command, *words], capture_output=True, text=True)
    found_fault = words[0] in ("check", "verify") and done.stdout.startswith(Path(words[1]).name)
    assert done.returncode in (0, 1 if found_fault else 0), f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr * (words[0] == "run")


def marks_of(page):
    if page.name == "triton.md":
        return pytest.mark.triton
    return [] if page.name in QUICK else pytest.mark.slow


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, id=page.name, marks=marks_of(page)) for page in PAGES],
)
def test_the_examples_of_a_page_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "reader"))
    shutil.copytree(ROOT / "examples", "examples")  # the README's reader is one folder up
    for name, write in READERS_FILES.items():
        write(Path(name))
    output, variables = "", {}
    for language, block in blocks_of(page):
        if language == "sh":
            for line in block.replace("\\\n", " ").splitlines():
                output = run_command(line)
        elif language == "text":
            missing = [line for line in block.splitlines() if not is_quoted_from(line, output)]
            assert missing == [], output
        elif language == "toml":
            Path("example.toml").write_text(block)
            load_gpu("example.toml")
        elif named := re.match(r"# (\w+\.py)\n", block):
            Path(named[1]).write_text(block)
        elif not needs_manim(block):
            exec(block, variables)


@pytest.mark.video
def test_the_examples_that_need_manim_make_a_lecture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # manim makes its folders here
    variables = {}
    for language, block in (each for page in PAGES for each in blocks_of(page)):
        if language == "python" and needs_manim(block):
            exec(block, variables)
    assert variables["FourStages"]().storyboard.seconds > 0


def test_a_quotation_may_be_a_little_off_but_not_wrong():
    output = "latency takes 61%:\n  a load takes 1,020 cycles at gemm.py:57"
    assert is_quoted_from("takes 58%: a … 1,100 cycles at gemm.py:57", output)
    for wrong in ("takes 30%", "bandwidth takes 61%", "gemm.py:58"):
        assert not is_quoted_from(wrong, output)


def test_renewing_a_page_rewrites_the_chosen_parts_of_an_output(tmp_path):
    (tmp_path / "lines").write_text("a\nb\n\nc\nd\ne\nf\n")
    page = "```sh\nsed -i s/b/B/ lines\nsed '' lines\n```\n<!-- output: {} -->\n```text\n{}```\n"
    for parts, shown in (("a ; c .. e", "a\nB\n\nc\nd\n"), ("a .. 1 ; d .. 2", "a\n…\nd\ne\n")):
        assert renewed(page.format(parts, "old\n"), tmp_path) == page.format(parts, shown)
    with pytest.raises(ValueError, match="No line matches 'z'"):
        renewed(page.format("z", ""), tmp_path)


def test_the_reference_names_every_command_option_export_and_json_key():
    reference = (ROOT / "docs/reference.md").read_text()
    keys = warpsight.load("h100-gemm-deep").summary()
    spelt = {param.opts[0] for command in COMMANDS.values() for param in command.params}
    names = [*COMMANDS, *warpsight.__all__, *keys, *(name for name in spelt if name[0] == "-")]
    assert [name for name in names if not re.search(rf"`{name}\b", reference)] == []


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name} links to {file}#{anchor}"


def test_the_code_that_the_architecture_page_quotes_is_the_real_code():
    page = (ROOT / "docs/architecture.md").read_text()
    quoted = re.findall(r"in `(sim/[\w/]+\.py)`[^*]*?^```py\n(.*?)^```", page, re.M | re.S)
    assert len(quoted) == 3
    for file, code in quoted:
        assert code in (ROOT / file).read_text()
