"""A bundle's builds of a kernel that came as PTX. The card runs the very code that is simulated."""

import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from warpsight.kernels.hardware.runner.layout import STAMP
from warpsight.sim.errors import InputError, unknown
from warpsight.sim.frontends.ptx.kernel import Argument, PtxKernel
from warpsight.sim.launch import MAP_DTYPES, TF32_TYPES, Launch

# As `warpsight_enter` and `warpsight_leave` in probes.cuh. Each leaves its CTA's stamp in `at`.
_FIND_STAMP = f"""
    .reg .pred mine; .reg .b32 block, a, b; .reg .b64 at, clock, ns;
    mov.u64 clock, %clock64; mov.u64 ns, %globaltimer;
    mov.u32 block, %ctaid.z;
    mov.u32 a, %nctaid.y; mov.u32 b, %ctaid.y; mad.lo.u32 block, block, a, b;
    mov.u32 a, %nctaid.x; mov.u32 b, %ctaid.x; mad.lo.u32 block, block, a, b;
    ld.param.u64 at, [warpsight_stamps]; mad.wide.u32 at, block, {STAMP.itemsize}, at;
"""
_ENTER = f"""{{{_FIND_STAMP}
    mov.u32 a, %tid.x; setp.eq.u32 mine, a, 0; mov.u32 a, %smid;
    @mine st.global.u64 [at], clock; @mine st.global.u64 [at+8], ns; @mine st.global.u32 [at+32], a;
}}"""
_LEAVE = f"""{{{_FIND_STAMP}
    mov.u32 a, %laneid; setp.eq.u32 mine, a, 0;
    @mine red.global.max.u64 [at+16], clock; @mine red.global.max.u64 [at+24], ns;
}}"""


def with_stamps(ptx: str) -> str:
    """The kernel with one more parameter: the address of a zeroed table of stamps."""
    start = re.compile(
        r"(\.entry[^)]*?)(\s*\)[^{]*\{)"
    )  # its parameters, and up to its first brace
    ptx = start.sub(lambda at: f"{at[1]},\n.param .u64 warpsight_stamps{at[2]}{_ENTER}", ptx, 1)
    return re.sub(r"(?m)^\s*ret;", lambda end: _LEAVE + end[0], ptx)


def write_cubins(folder: Path, launch: Launch) -> dict[str, Any]:
    """Write NAME.cubin, and NAME.json which says how to launch it. Returns the manifest."""
    kernel: PtxKernel = launch.kernel
    if launch.then:
        raise InputError(f"This workload has {len(launch.then) + 1} launches. Measure one by one.")
    if stray := [name for name in launch.outputs if name not in launch.tensors]:
        raise unknown("tensor", stray[0], launch.tensors)
    assert kernel.cubin and kernel.assemble
    cubins = {"plain": kernel.cubin, "stamped": kernel.assemble(with_stamps(kernel.ptx))}
    shape = {"grid": kernel.grid, "cluster": kernel.cluster, "threads": kernel.threads}
    for name, cubin in cubins.items():
        (folder / f"{name}.cubin").write_bytes(cubin.code)
        how = {"name": kernel.name, "shared_bytes": kernel.shared_bytes, **shape}
        (folder / f"{name}.json").write_text(json.dumps(how))
    compiler, _, its_version = kernel.compiler.lower().partition(" ")
    return {
        "arch": re.findall(r"\.target (\w+)", kernel.ptx)[0],
        "arguments": [_described(argument, launch) for argument in kernel.arguments],
        "variants": {
            name: {
                "registers": each.registers,
                "spill_bytes": each.spill_bytes,
                "serialized": False,
            }
            for name, each in cubins.items()
        },
        "versions": {"warpsight": version("warpsight"), compiler: its_version},
        "run": {"useful_flops": launch.useful_flops, **shape, "tensors": dict(launch.tensors)},
    }


def _described(argument: Argument, launch: Launch) -> dict[str, Any]:
    if argument.kind == "map":
        found = launch.tensor_maps[argument.name]
        dtype = TF32_TYPES[0] if found.rounds_to_tf32 else MAP_DTYPES.index(found.dtype)
        return {"kind": "map", **msgspec.to_builtins(found), "dtype": dtype}
    return {"kind": argument.kind, "tensor": argument.name, "value": argument.value}
