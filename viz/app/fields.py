"""The sidebar's form: a field for each parameter of a kernel, and for the GPU that runs it."""

import re
from collections.abc import Mapping

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from warpsight.jobs.parameters import own_parameters
from warpsight.kernels.catalogue import CATALOGUE, find_entry
from warpsight.kernels.upstream.registry import labels
from warpsight.sim.gpu import shipped_gpus
from warpsight.sim.launch import Param
from warpsight.sim.params import parse_value, spell_value
from warpsight.viz.start import Choice, started_with

WIDE = 12  # characters of a name or a value, beyond which its field takes a whole row


def choice_in_fields(first: Choice, key: str) -> Choice:
    """Draw the fields, starting from `first`. They keep what is typed while `key` is the same."""
    params, start = _parameters(first, key), started_with().choice
    left, right = st.columns(2, gap="xsmall")
    gpus = list(dict.fromkeys([first.gpu, None, start.gpu if start else None, *shipped_gpus()]))
    gpu = left.selectbox("GPU", gpus, format_func=spell_value, key=f"{key}/--gpu")
    full = right.selectbox(
        "SMs",
        (False, True),
        int(first.full),
        format_func=lambda every: "all" if every else "sample",
        key=f"{key}/--full",
        help="Follow a representative sample of the SMs, or all of them, which is slower.",
    )
    return Choice(first.kernel, params, gpu, full, _settings(first.settings, key))


def _parameters(first: Choice, key: str) -> dict[str, Param]:
    given: Mapping[str, Param]
    if entry := find_entry(first.kernel):
        is_registered = first.kernel not in CATALOGUE
        choices = {"config": tuple(labels(entry.name))} if is_registered else entry.choices
        given = {name: value for name, value in first.params.items() if value not in (None, "auto")}
        defaults = entry.defaults
    else:
        choices, given, defaults = {}, first.params, own_parameters(first.kernel)
    params: dict[str, Param] = {}
    free: list[DeltaGenerator] = []  # columns of the last row that have no field yet
    for name, value in {**defaults, **given}.items():
        options = choices.get(name, (False, True) if isinstance(value, bool) else ())
        if options and defaults.get(name, value) is None:
            options = (None, *options)
        if max(len(spell_value(each)) for each in (name, value, *options)) > WIDE:
            free, place = [], st.container()
        else:
            place, *free = free or st.columns(2, gap="xsmall")
        with place:  # the value is in the key, so that the field follows an edit of the file
            params[name] = _field(name, value, options, bool(entry), f"{key}/{name}={value!r}")
    if entry:
        return params
    # What the user has not set must stay the file's to say, however the file is edited.
    is_set = {name for name in params if name in given or params[name] != defaults[name]}
    return {name: value for name, value in params.items() if name in is_set and value is not None}


def _field(name: str, value: Param, options: tuple[Param, ...], is_typed: bool, key: str) -> Param:
    """In the catalogue, which `is_typed`, None stands for a whole number."""
    label, auto = _label(name), spell_value(None)
    if options:
        every = list(dict.fromkeys([*options, value]))
        return st.selectbox(label, every, every.index(value), spell_value, key=key)
    if isinstance(value, str):
        return st.text_input(label, value, key=key)
    if isinstance(value, float):
        return st.number_input(label, value=value, format="%g", key=key)
    if (value is None and is_typed) or (value is not None and abs(value) < 2**53):
        return st.number_input(label, value=value, step=1, placeholder=auto, key=key)
    text = st.text_input(label, "" if value is None else str(value), placeholder=auto, key=key)
    return parse_value(text.strip()) if text.strip() else None


def _settings(settings: Mapping[str, float], key: str) -> dict[str, float]:
    kept = {}
    for name, value in settings.items():
        label = _label(f"GPU with {name}={value:.12g}")
        if st.checkbox(label, True, key=f"{key}/--set {name}", help="Clear it for the real GPU."):
            kept[name] = value
    return kept


def _label(text: str) -> str:
    """A label is Markdown. A screen reader gets it with its escapes, so spare "tile_n=2" those."""
    return re.sub(r"([^\w =]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
