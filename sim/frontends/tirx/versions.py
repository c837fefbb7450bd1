"""The book tells its readers to install other versions of TVM and tirx-kernels than ours."""

from importlib import import_module
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from warpsight.sim.errors import InputError

TVM, TIRX_KERNELS = "0.27.0.post1", "0.1.2.post1"  # as in pyproject.toml


def require_tvm() -> None:
    tvm = import_module("tvm")
    if tvm.__version__ != TVM:
        raise InputError(
            f"Warpsight reads the IR of apache-tvm {TVM}, and Python finds {tvm.__version__} in "
            f"{tvm.__path__[0]}. Give Warpsight an environment of its own, and leave that folder "
            "out of PYTHONPATH. Files that are written for 0.26 will still work."
        )


def tirx_kernels_folder() -> Path | None:
    """Where Python finds the package, if that is our version."""
    folder = _found()
    beside = distributions(name="tirx-kernels", path=[str(folder.parent)]) if folder else ()
    return folder if any(each.version == TIRX_KERNELS for each in beside) else None


def wrong_tirx_kernels() -> str:
    """What to say to a user who needs the package, if `tirx_kernels_folder` gives None."""
    found = f"another version in {folder}" if (folder := _found()) else "none"
    return (
        f"The kernels of tirx-kernels need its version {TIRX_KERNELS}, and Python finds {found}. "
        f"Run `pip install tirx-kernels=={TIRX_KERNELS}`, and leave any other out of PYTHONPATH."
    )


def _found() -> Path | None:
    spec = find_spec("tirx_kernels")
    return Path(spec.origin).parent if spec and spec.origin else None
