"""Runs a bundle on the card. A form that ptxas refuses for Hopper is listed as lacking."""

import datetime
import json
import lzma
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from programs import register_bits


def assemble(ptx: str, path: Path) -> str:
    """What ptxas has against it, if anything."""
    path.with_suffix(".ptx").write_text(ptx)
    command = ["ptxas", "-arch=sm_90a", path.with_suffix(".ptx"), "-o", path]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stderr.splitlines()[0].split(" : ")[-1] if done.returncode else ""


def run(form: dict[str, Any], cubin: Path, columns: dict[str, np.ndarray], lanes: int) -> list[str]:
    import cupy

    given = cupy.asarray(np.array([columns[name] for name in form["inputs"]] or [0], np.uint64))
    found = cupy.zeros((len(form["results"]), lanes), np.uint64)
    cupy.RawModule(path=str(cubin)).get_function("run")((lanes // 32,), (32,), (given, found))
    rows = zip(found.get(), form["results"], strict=True)
    return [row.astype(f"<u{register_bits(kind) // 8}").tobytes().hex() for row, kind in rows]


def main(bundle: Path, results: Path, folder: Path) -> None:
    content = json.loads(lzma.decompress(bundle.read_bytes()))
    lanes, forms = content["lanes"], content["forms"]
    columns = {
        name: np.frombuffer(bytes.fromhex(digits), f"<u{len(digits) // 2 // lanes}")
        for name, digits in content["columns"].items()
    }
    cubins = [folder / f"{number}.cubin" for number in range(len(forms))]
    content |= {"forms": [], "lacking": {}}
    with ThreadPoolExecutor() as pool:
        errors = pool.map(assemble, [form.pop("ptx") for form in forms], cubins)
        for form, cubin, error in zip(forms, cubins, errors, strict=True):
            if error:
                content["lacking"][form["spelling"]] = error
                continue
            form["found"] = run(form, cubin, columns, lanes)
            del form["inputs"]
            content["forms"].append(form)

    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    card, driver = subprocess.check_output(query, text=True).splitlines()[0].split(", ")
    ptxas = subprocess.check_output(["ptxas", "--version"], text=True).splitlines()[-2]
    content |= {"card": card, "driver": driver, "ptxas": ptxas, "date": str(datetime.date.today())}
    results.write_bytes(lzma.compress(json.dumps(content).encode(), preset=1))
    print(f"{card}: {len(content['forms'])} forms ran, and it lacks {len(content['lacking'])}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
