"""What to say about a language that Warpsight does not read, or whose compiler is not there."""

from importlib.util import find_spec
from pathlib import PurePath

from warpsight.sim.errors import InputError

TRITON_VERSIONS = "3.6", "3.7", "3.8"  # as in pyproject.toml
TRITON, TORCH = "triton==3.7.1", "torch==2.13.0"  # the pair of constraints.txt
NO_TRITON = (
    "Warpsight runs Triton and Gluon kernels, but Triton is not installed. "
    f"Run `pip install {TRITON}`. It needs Linux, and no GPU."
)
_OTHERS = {".cu": "CUDA C++", ".cuh": "CUDA C++", ".ptx": "PTX", ".cubin": "a cubin"}


def require_triton() -> None:
    if not find_spec("triton"):
        raise InputError(NO_TRITON)


def lacks_triton(error: BaseException) -> bool:
    return isinstance(error, ModuleNotFoundError) and error.name == "triton"


def wrong_triton(version: str) -> InputError | None:
    if ".".join(version.split(".")[:2]) in TRITON_VERSIONS:
        return None
    wanted = f"{TRITON_VERSIONS[0]} to {TRITON_VERSIONS[-1]}"
    return InputError(
        f"Warpsight needs Triton {wanted}, and Python finds {version}. Each release of torch for "
        f"CUDA brings its own Triton, so change both: run `pip install {TORCH} {TRITON}`."
    )


def refuse_other_language(named: str) -> None:
    """`named` is a file, with or without ":name" after it."""
    file = PurePath(named.partition(":")[0])
    if language := _OTHERS.get(file.suffix.lower()):
        raise InputError(
            f"{file.name} is {language}, which Warpsight does not take. It takes Python files "
            "with kernels in TIRx, Triton or Gluon. Write the kernel in one of those."
        )
