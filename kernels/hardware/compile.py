"""From a kernel to a cubin, with what ptxas says about it. This needs nvcc, and no GPU.

compiled = compile_kernel(launch, "sm_90a")
assert compiled.spill_bytes == 0 and not compiled.serialized
"""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.failures import describe
from warpsight.sim.launch import Launch


@dataclass(frozen=True)
class Compiled:
    source: str  # CUDA C++
    cubin: bytes
    log: str  # all that nvcc and ptxas printed

    @property
    def registers(self) -> int:
        """Registers a thread at launch."""
        return max(map(int, re.findall(r"Used (\d+) registers", self.log)))

    @property
    def spill_bytes(self) -> int:
        return max(map(int, re.findall(r"(\d+) bytes spill stores", self.log)))

    @property
    def serialized(self) -> list[str]:
        """ptxas's warnings (C7510 and its kin) that it made each wgmma wait for the last."""
        return [line for line in self.log.splitlines() if "wgmma" in line and "serialized" in line]


def find_nvcc() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("nvcc") or shutil.which("nvcc", path=toolkit)


def require_nvcc() -> str:
    if nvcc := find_nvcc():
        return nvcc
    raise InputError(
        "No CUDA compiler: nvcc is neither on PATH nor under CUDA_HOME. "
        "Install the CUDA toolkit, version 13. It needs no GPU."
    )


def nvcc_version() -> str:
    banner = subprocess.run([require_nvcc(), "--version"], capture_output=True, text=True).stdout
    found = re.search(r"V(\d[\d.]+)", banner)
    return found[1] if found else "unknown"


def compile_kernel(launch: Launch, arch: str) -> Compiled:
    """Compile for an architecture such as "sm_90a" or "sm_100a"."""
    require_nvcc()
    module = generate(getattr(launch.kernel, "func", launch.kernel), arch)
    return assemble(cuda_source(module), arch)


def generate(func: Any, arch: str) -> Any:
    """TVM's runtime module for a PrimFunc, lowered or not: host code, with CUDA source inside."""
    from unittest import mock  # slow to load, as tvm is

    import tvm

    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    # Where it finds a driver, TVM would compile the source too. Every machine takes one path.
    with target, mock.patch.dict(os.environ, TVM_COMPILE_FORCE_FALLBACK="1"):
        try:
            functions = tvm.IRModule({"main": func.with_attr("global_symbol", "main")})
            module = tvm.compile(functions, target=target, tir_pipeline="tirx").mod
        except Exception as error:  # passes written in Python raise what they like
            raise InputError(f"TVM cannot compile this for {arch}: {describe(error)}") from error
    if not module.imports:
        raise InputError("The function launches no GPU kernel. Is T.device_entry() missing?")
    return module


def cuda_source(module: Any) -> str:
    return str(module.imports[0].inspect_source())


def assemble(source: str, arch: str) -> Compiled:
    """Run nvcc with the settings that TVM would use, so that the code is what its users get."""
    level = os.environ.get("TVM_CUDA_PTXAS_REG_LEVEL", "10")
    options = ["--cubin", "-O3", f"-arch={arch}", f"-Xptxas=-v,--register-usage-level={level}"]
    if not os.environ.get("TVM_CUDA_NVCC_NO_FAST_MATH"):
        options.append("--use_fast_math")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(source)
        done = subprocess.run(
            [require_nvcc(), *options, "-o", "kernel.cubin", "kernel.cu"],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            lines = done.stdout.splitlines() or [f"exit status {done.returncode}"]
            first = next((line for line in lines if re.search("error|fatal", line)), lines[-1])
            raise InputError(f"nvcc cannot compile this for {arch}: {first.strip()[:400]}")
        return Compiled(source, Path(folder, "kernel.cubin").read_bytes(), done.stdout)
