"""All that `name=value` can set in a user's kernel, read from its file with none of it run."""

import sys
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from warpsight.jobs.lookup import look_up
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.constants import constants_of, defaults_of, optional_arguments
from warpsight.sim.launch import Param


def own_parameters(kernel: str) -> dict[str, Param]:
    """The factory's defaults, and then the file's constants. A computed default is None."""
    with suppress(InputError, OSError, SyntaxError, UnicodeError):  # the build will say why
        where, _, name = look_up(kernel, {}).target.rpartition(":")
        source = decode_source(_file_of(where).read_bytes())
        defaults = {key: value for key, (value, _) in defaults_of(source, name).items()}
        constants = {key: each.value for key, each in constants_of(source, name).items()}
        return {key: defaults.get(key) for key in optional_arguments(source, name)} | constants
    return {}


def _file_of(where: str) -> Path:
    """`importlib` would import a module's packages to find it."""
    if where.endswith(".py"):
        return Path(where)
    names = [where.replace(".", "/") + ending for ending in (".py", "/__init__.py")]
    files = [Path(folder, name) for folder in (*sys.path, ".") for name in names]
    return next((file for file in files if file.is_file()), files[0])
