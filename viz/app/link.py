"""A choice of kernel as the query of a link. A link comes from anyone, so it never names code."""

from collections.abc import Mapping
from contextlib import suppress

from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import shipped_gpus
from warpsight.sim.params import parse_value, spell_value
from warpsight.viz.start import Choice

KEYS = ("kernel", "params", "gpu", "full", "run", "sms", "cycle")


def query_of(choice: Choice) -> dict[str, str]:
    given = {name: value for name, value in choice.params.items() if value is not None}
    query = {
        "kernel": choice.kernel,
        "params": ",".join(f"{name}:{spell_value(value)}" for name, value in given.items()),
        "gpu": choice.gpu or "",
        "full": "true" if choice.full else "",
    }
    return {key: value for key, value in query.items() if value}


def choice_of(query: Mapping[str, str], own: Choice | None) -> Choice:
    """`own` is what the command line named, which a link may repeat with other numbers."""
    kernel, gpu = query["kernel"], query.get("gpu")
    pairs = (pair.partition(":") for pair in query.get("params", "").split(",") if pair)
    params = {name: parse_value(text) for name, _, text in pairs}
    if gpu is not None and gpu not in (*shipped_gpus(), own.gpu if own else None):
        raise InputError(f"The link names the GPU {gpu!r}. It can name only those that ship.")
    if kernel in CATALOGUE:
        CATALOGUE[kernel].complete(params)  # refuses a bad one
    elif own is None or kernel != own.kernel:
        raise InputError(
            f"The link names {kernel!r}, which is not in the catalogue. "
            "Only the command line can name other code."
        )
    else:
        for name, value in params.items():
            # Text could be a path or an expression that the kernel's own code would act on.
            if name not in own.params or (isinstance(value, str) and value != own.params[name]):
                raise InputError(f"A link cannot set {name!r} of {kernel} to {value!r}.")
        params = own.params | params
    return Choice(kernel, params, gpu, query.get("full") == "true")


def whole_numbers(text: str) -> tuple[int, ...]:
    """The numbers of "0,1", or none if it is anything else."""
    with suppress(ValueError):
        return tuple(int(part[:18]) for part in text.split(","))
    return ()
