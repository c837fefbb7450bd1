"""The kernels that can be named on the command line."""

from difflib import get_close_matches

from warpsight.kernels import blackwell, bugs, hopper, lessons, simt, triton, upstream
from warpsight.kernels.entry import Entry
from warpsight.kernels.upstream.registry import entry_of, registry
from warpsight.sim.errors import InputError, unknown
from warpsight.sim.frontends.tirx.versions import wrong_tirx_kernels

CATALOGUE = {
    entry.name: entry
    for family in (upstream, blackwell, hopper, simt, triton, lessons, bugs)
    for entry in family.ENTRIES
}


def find_entry(name: str) -> Entry | None:
    """In the catalogue, or else in the registry of tirx-kernels."""
    if name in CATALOGUE or not name.isidentifier():
        return CATALOGUE.get(name)
    return entry_of(name) if name in registry() else None


def unknown_kernel(name: str) -> InputError:
    """The registry's names are offered if one is near, and are too many to list."""
    if not registry():  # it may well be one of those
        return InputError(f"{unknown('kernel', name, CATALOGUE)} {wrong_tirx_kernels()}")
    near = get_close_matches(name.lower(), registry(), n=1, cutoff=0.7)
    return unknown("kernel", name, [*CATALOGUE, *near])
