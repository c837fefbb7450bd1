"""The sweep behind docs/hopper-kernels.md.

python benchmarks/hopper_kernels.py build DIR       # needs nvcc; writes each bundle under DIR
python benchmarks/hopper_kernels.py build DIR --bundle shapes     # or only one
python DIR/sweep --out RESULTS                      # on an H100
compute-sanitizer python DIR/small --check-only     # on an H100
python benchmarks/hopper_kernels.py table RESULTS   # the page's tables, as Markdown
python benchmarks/hopper_kernels.py csv RESULTS     # a file for benchmarks/data
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.entry import Entry
from warpsight.kernels.hopper import ATTENTION, GEMM
from warpsight.sim.formats import runfile
from warpsight.sim.run import Run

Params = dict[str, Any]


def size(m: int, n: int, k: int) -> Params:
    return {"M": m, "N": n, "K": k}


def tile(m: int, n: int, stages: int) -> Params:
    return {"tile_m": m, "tile_n": n, "stages": stages}


def gemm_sweep() -> Iterator[Params]:
    for cluster in (1, 2):
        base = {"cluster": cluster}
        yield from (base | size(n, n, n) for n in (1024, 2048, 4096, 8192))
        yield from (base | size(n, n, n) | {"dtype": "bf16"} for n in (4096, 8192))
        yield from (base | {"stages": stages} for stages in (2, 3))
        yield base | {"specialize": False}
        yield base | {"persistent": False}
        yield base | {"specialize": False, "persistent": False}
        yield base | tile(256, 128, 3)
        yield base | size(4096, 4096, 256)
        yield base | size(256, 8192, 8192)
    alone = {"cluster": 1}
    yield from (alone | tile(128, 128, stages) for stages in (2, 3, 4, 5, 6))
    yield from (alone | tile(*shape) for shape in [(64, 64, 8), (64, 256, 5), (128, 64, 6)])
    yield alone | tile(128, 128, 2) | {"persistent": False}  # two CTAs fit on an SM
    yield alone | tile(128, 128, 3) | {"specialize": False}
    yield tile(128, 128, 6) | {"cluster": 2}
    yield alone | size(1536, 2816, 4096)  # 132 tiles: one full wave
    yield alone | size(1664, 2816, 4096)  # 143 tiles
    yield alone | size(1664, 2816, 4096) | {"persistent": False}
    yield alone | size(8192, 8192, 64)
    yield alone | size(1024, 1024, 16384)
    yield alone | size(16384, 128, 4096) | tile(128, 128, 6)


def attention_sweep() -> Iterator[Params]:
    for causal in (False, True):
        base = {"causal": causal}
        yield from (base | {"seq_len": 512 << doublings} for doublings in range(6))
        yield base | {"seq_len": 8192, "dtype": "bf16"}
        yield base | {"kv_heads": 4}
        yield base | {"batch": 4, "seq_len": 1024, "heads": 16, "kv_heads": 1}
        yield base | {"stages": 2}
    yield from ({"stages": stages} for stages in (3, 5, 6))
    yield {"pingpong": False}
    yield {"overlap": False}
    yield {"pingpong": False, "overlap": False}
    yield {"heads": 5}  # 160 CTAs: a wave and a bit


def drawn() -> Iterator[tuple[Entry, Params]]:
    """Configurations drawn at random, so that the model can be tested on some that nobody chose."""
    pick = random.Random(0).choice
    deepest = {(128, 256): 4, (256, 128): 3, (128, 128): 6, (64, 256): 5, (128, 64): 6}
    sides = (512, 1024, 1536, 2560, 3072, 5120, 6144)
    for _ in range(26):
        (m, n), most = pick(list(deepest.items()))
        shape = size(pick(sides), pick(sides), pick((128, 512, 1024, 2048, 3072, 6144)))
        design = {"cluster": pick((1, 2)), "persistent": pick((True, False))}
        ring = tile(m, n, pick(range(2, most + 1)))
        yield GEMM, shape | ring | design | {"dtype": pick(("fp16", "bf16"))}
    for seq_len in (512, 768, 1536, 2560, 3072, 6144, 16384):
        for causal in (False, True):
            heads = pick((4, 8) if seq_len > 4096 else (8, 16, 24))
            shape = {"batch": pick((1, 2)), "seq_len": seq_len, "heads": heads}
            design = {"kv_heads": pick((2, heads)), "stages": pick(range(2, 7))}
            yield ATTENTION, shape | design | {"causal": causal}


def any_shapes() -> Iterator[tuple[Entry, Params]]:
    """Shapes that do not fill their last tiles, and a head dimension of 64."""
    thin = tile(64, 64, 8) | {"cluster": 1}
    gemms = [
        *(size(m, 4096, 4096) | thin for m in (1, 16, 100)),  # a few tokens through one layer
        size(1, 4096, 4096),  # the second CTA of each cluster has no rows
        size(1, 1, 8),
        size(1000, 1000, 1000),
        size(4095, 4104, 4096) | {"dtype": "bf16"},
        size(4224, 4096, 4096),  # 33 rows of tiles for clusters of two
        size(3000, 11008, 4096) | {"persistent": False},
        size(2100, 2100, 328) | tile(64, 64, 2) | {"specialize": False},
        size(1024, 50257, 768),  # GPT-2's vocabulary: TMA cannot write rows of this length
        size(4096, 4095, 4096),
    ]
    attentions = [
        *({"seq_len": n, "batch": 2, "heads": 4} for n in (1, 64, 192)),
        {"seq_len": 197, "batch": 64, "heads": 12, "head_dim": 64},  # ViT-B/16
        {"seq_len": 1500, "heads": 20, "head_dim": 64, "dtype": "bf16"},
        {"seq_len": 1000, "kv_heads": 8, "causal": True},
    ]
    for causal in (False, True):
        attentions += [{"seq_len": n, "causal": causal} for n in (4000, 4097)]
        attentions += [{"seq_len": n, "causal": causal, "head_dim": 64} for n in (4096, 8191)]
    yield from ((GEMM, params) for params in gemms)
    yield from ((ATTENTION, params) for params in attentions)


SWEEP = [(GEMM, p) for p in gemm_sweep()] + [(ATTENTION, p) for p in attention_sweep()]
SMALL: list[tuple[Entry, Params]] = [
    (GEMM, size(512, 512, 384) | {"cluster": 2}),
    (GEMM, size(256, 256, 64) | {"cluster": 1, "persistent": False, "dtype": "bf16"}),
    (GEMM, size(896, 832, 192) | tile(64, 64, 2) | {"cluster": 2, "specialize": False}),
    (ATTENTION, {"seq_len": 128, "heads": 1}),
    (ATTENTION, {"seq_len": 384, "batch": 2, "heads": 6, "kv_heads": 2, "causal": True}),
]
BUNDLES = {"small": SMALL, "sweep": SWEEP, "drawn": list(drawn()), "shapes": list(any_shapes())}


def build(folder: Path, names: list[str]) -> None:
    from warpsight.kernels.hardware.bundle import add_to_bundle
    from warpsight.sim.frontends.tirx.target import load_launch

    for name in names:
        for entry, given in BUNDLES[name]:
            params = entry.complete(given)
            launch = load_launch(entry.factory, params)
            print(add_to_bundle(folder / name, launch, entry.name, params, "sm_90a"), flush=True)


def runs_in(results: Path) -> list[Run]:
    runs = [runfile.load(path) for path in sorted(results.glob("*.run"))]
    if not runs:
        raise SystemExit(f"There are no run files in {results}.")
    return runs


def changed(run: Run) -> str:
    defaults = CATALOGUE[run.kernel].defaults
    return " ".join(f"{k}={str(v).lower()}" for k, v in run.params.items() if v != defaults[k])


def as_csv(results: Path) -> None:
    print("kernel,params,cycles,spread_cycles,time_us,clock_mhz,library_us")
    for run in runs_in(results):
        found = run.measurement
        library = f"{found.library_time_us:.2f}" if found.library_time_us else ""  # it may refuse
        times = f"{run.time_us:.2f},{run.clock_mhz:.0f},{library}"
        print(f"{run.kernel},{changed(run)},{run.cycles},{found.spread_cycles},{times}")


def table(results: Path) -> None:
    runs = runs_in(results)
    print("; ".join(sorted({str(run.origin) for run in runs})))
    for entry in (GEMM, ATTENTION):
        print(f"\n| `{entry.name}` with | µs | Cycles | MHz | TFLOP/s | Library µs | Speed ratio |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        own = [run for run in runs if run.kernel == entry.name]
        for run in sorted(own, key=lambda run: [run.params.get(k) or 0 for k in entry.defaults]):
            print(row(run))


def row(run: Run) -> str:
    if not (run.measurement and run.time_us and run.useful_flops):
        raise SystemExit(f"A run of {run.kernel} is {run.origin.kind}, not measured.")
    library = run.measurement.library_time_us
    cells = [
        f"`{changed(run)}`" if changed(run) else "the defaults",
        f"{run.time_us:,.1f}",
        f"{run.cycles:,}",
        f"{run.clock_mhz:,.0f}" if run.clock_mhz else "",
        f"{run.useful_flops / run.time_us / 1e6:.0f}",
        f"{library:,.1f}" if library else "",
        f"{library / run.time_us:.2f}" if library else "",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["build", "table", "csv"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bundle", choices=BUNDLES, action="append", help="build only this one")
    arguments = parser.parse_args()
    if arguments.action == "build":
        build(arguments.folder, arguments.bundle or list(BUNDLES))
    else:
        {"table": table, "csv": as_csv}[arguments.action](arguments.folder)
