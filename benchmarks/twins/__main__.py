"""What each broken Hopper kernel, and its corrected twin, does on an H100.

python benchmarks/twins BUNDLE                    # needs nvcc, and no GPU
python BUNDLE/on_card.py BUNDLE RESULTS.csv       # on an H100, with apache-tvm-ffi

RESULTS.csv then replaces benchmarks/data/h100_twins.csv.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import msgspec
from broken import TWINS

from warpsight.kernels.hardware.arguments import describe_arguments
from warpsight.kernels.hardware.bundle import write_runner
from warpsight.kernels.hardware.compile import assemble, cuda_source, generate

bundle = Path(sys.argv[1])
write_runner(bundle)
factories = {factory.__name__: factory for factory, _ in TWINS.values()}
cases = [(name, None) for name in factories]
cases += [(factory.__name__, fault) for fault, (factory, _) in TWINS.items()]
described = {}
for kernel, fault in cases:
    launch, name = factories[kernel](fault), fault or kernel
    module = generate(launch.kernel, "sm_90a")
    module.export_library(str(bundle / f"{name}.so"))
    compiled = assemble(cuda_source(module), "sm_90a")
    (bundle / f"{name}.cubin").write_bytes(compiled.cubin)
    remark = next(iter(re.findall(r"\(C\d+\).*", compiled.log)), "")  # as when ptxas adds a wait
    arguments, tensors = describe_arguments(launch)
    described[name] = {
        "kernel": kernel,
        "arguments": arguments,
        "tensors": tensors,
        "ptxas": remark,
    }
(bundle / "twins.json").write_text(json.dumps(msgspec.to_builtins(described)))
shutil.copy(Path(__file__).with_name("on_card.py"), bundle)
