"""What an H100 computes for each form of an instruction. The tests hold the rules against it.

python benchmarks/instructions build BUNDLE                 # needs no GPU
python benchmarks/instructions/on_card.py BUNDLE RESULTS    # on an H100, with ptxas and CuPy
python benchmarks/instructions keep RESULTS [--lanes N]     # rewrites the tests' vectors

whole_kernels.py does the same for wgmma and TMA.
"""

import argparse
import json
import lzma
from pathlib import Path

from forms import all_forms
from operands import column
from programs import program

LANES = 1024
VECTORS = Path(__file__).parents[2] / "tests/sim/values/arithmetic/h100.json.xz"


def build(bundle: Path) -> None:
    forms = list(all_forms())
    names = {name for form in forms for name in form.columns}
    content = {
        "lanes": LANES,
        "columns": {name: column(name, LANES).tobytes().hex() for name in sorted(names)},
        "forms": [
            form._asdict() | {"inputs": form.columns, "ptx": program(form)} for form in forms
        ],
    }
    bundle.write_bytes(lzma.compress(json.dumps(content).encode(), preset=1))


def keep(results: Path, lanes: int) -> None:
    """The first lanes of each form."""
    content = json.loads(lzma.decompress(results.read_bytes()))

    def cut(digits: str) -> str:
        return digits[: len(digits) * lanes // content["lanes"]]

    content["columns"] = {name: cut(digits) for name, digits in content["columns"].items()}
    for form in content["forms"]:
        form["found"] = list(map(cut, form["found"]))
    VECTORS.write_bytes(lzma.compress(json.dumps(content | {"lanes": lanes}).encode(), preset=9))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["build", "keep"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--lanes", type=int, default=512)
    given = parser.parse_args()
    build(given.path) if given.step == "build" else keep(given.path, given.lanes)
