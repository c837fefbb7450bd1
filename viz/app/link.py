"""A choice of kernel as the query of a link. A link comes from anyone, so it never names code."""

from collections.abc import Mapping

from warpsight.kernels.catalogue import find_entry
from warpsight.sim.analysis.timeline import Place
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import shipped_gpus
from warpsight.sim.launch import Param
from warpsight.sim.params import parse_value, spell_value
from warpsight.viz.start import Choice


def query_of(choice: Choice) -> dict[str, str]:
    entry = find_entry(choice.kernel)
    defaults = entry.defaults if entry else {}
    params = {k: v for k, v in choice.params.items() if v is not None and v != defaults.get(k)}
    query = {
        "kernel": choice.kernel,
        "params": _spelt(params),
        "gpu": choice.gpu or "",
        "set": _spelt(choice.settings),
        "full": "true" if choice.full else "",
    }
    return {key: value for key, value in query.items() if value}


def choice_of(query: Mapping[str, str], own: Choice | None) -> Choice:
    """`own` is what the command line named, which a link may repeat with other numbers."""
    kernel, gpu, params = query["kernel"], query.get("gpu"), _parsed(query.get("params", ""))
    if gpu is not None and gpu not in (*shipped_gpus(), own.gpu if own else None):
        raise InputError(f"The link names the GPU {gpu!r}. It can name only those that ship.")
    if entry := find_entry(kernel):
        entry.complete(params)  # refuses a bad one
    elif own is None or kernel != own.kernel:
        raise InputError(
            f"The link names {kernel!r}, which is not in the catalogue. "
            "Only the command line can name other code."
        )
    else:
        for name, value in params.items():
            # Text could be a path or an expression that the kernel's own code would act on.
            if isinstance(value, str) and value != own.params.get(name):
                raise InputError(f"A link cannot set {name!r} of {kernel} to {value!r}.")
        params = own.params | params
    settings = {}
    for name, value in _parsed(query.get("set", "")).items():
        if not isinstance(value, int | float):
            raise InputError(f"The link sets the GPU's {name!r} to {value!r}, not a number.")
        settings[name] = value
    return Choice(kernel, params, gpu, query.get("full") == "true", settings)


def sms_of(place: Place) -> str:
    return ",".join(map(str, place.sms)) or "all"


def _spelt(values: Mapping[str, Param]) -> str:
    return ",".join(f"{name}:{spell_value(value)}" for name, value in values.items())


def _parsed(text: str) -> dict[str, Param]:
    pairs = (pair.partition(":") for pair in text.split(",") if pair)
    return {name: parse_value(value) for name, _, value in pairs}
