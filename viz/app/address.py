"""The tab's address, which says where the user is, so that reload, Back and a link return there.

A page puts a control into the address by drawing it through `bound`:

    layout = address.bound("layout", left.segmented_control, "Layout", LAYOUTS, required=True)
    row = address.bound("row", right.slider, "Row", range(16), 9)
    is_on = address.bound("simulate", st.toggle, "Simulate it")
    is_asked = address.bound_button("verify", "Verify", type="primary")

The address has three parts. `link.py` spells the run, this module the page's settings, and
player/js/address.js adds the moment and the view, which never leave the browser.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

T = TypeVar("T")
# The run's keys and the browser's, which no control can have as its name.
RUN_KEYS = ("kernel", "params", "gpu", "set", "full", "run", "file", "sms", "tab")
BROWSER_KEYS = ("cycle", "play", "speed", "view", "zoom", "step")
OFF_AND_ON: Any = (False, True)


def bound(
    name: str,
    control: Callable[..., Any],
    label: str,
    options: Iterable[T] = OFF_AND_ON,
    default: T | None = None,
    **arguments: Any,
) -> T:
    """Draw a control whose value stands in the address as `name`, and return that value.

    `control` is a selectbox, radio, pills, segmented_control or select_slider with its `options`,
    a slider or number_input with a `range`, or a toggle or checkbox with none. The `default` is the
    first option unless one is given. `arguments`, such as `format_func`, go to the control.

    An option is spelt by `str`. A name belongs to its page, where it stays while the control is
    hidden, so each lesson needs names of its own, such as "banks.layout".
    """
    choices: Sequence[Any] = options if isinstance(options, range) else list(options)
    default = choices[0] if default is None else default
    current, key = value(name, choices, default), f"{_page()}?{name}"
    if key not in st.session_state or st.session_state[key] != current:
        st.session_state[key] = current

    def note_change() -> None:
        put(name, None if st.session_state[key] == default else st.session_state[key])

    if control.__name__ in ("slider", "number_input"):
        assert isinstance(choices, range)
        arguments |= {"min_value": choices[0], "max_value": choices[-1], "step": choices.step}
    elif options is not OFF_AND_ON:
        arguments["options"] = choices
    control(label, key=key, on_change=note_change, **arguments)
    return current


def value(name: str, options: Iterable[T] = OFF_AND_ON, default: Any = False) -> T:
    """The option that the address gives for `name`. Anything else there gives the `default`."""
    text = _settings(name).get(name)
    return next((option for option in options if _spelt(option) == text), default)


def text(name: str) -> str:
    """What the address gives for `name`, which may be any text at all."""
    return _settings(name).get(name, "")


def not_offered(name: str, options: Iterable[object]) -> str | None:
    """What the address gives for `name`, if that is none of the options."""
    text = _settings(name).get(name)
    return None if text in list(map(_spelt, options)) else text


def put(name: str, new: object) -> None:
    """Set `name`, or with None return it to its default. Use it in a button's `on_click`."""
    if new is None:
        _settings(name).pop(name, None)
    else:
        _settings(name)[name] = _spelt(new)


def bound_button(name: str, label: str, **arguments: Any) -> bool:
    """A button for a slow job, which counts as pressed again after a reload, a link or Back."""
    is_pressed = st.button(label, on_click=put, args=(name, True), **arguments)
    return is_pressed or (st.session_state.get("just arrived", False) and value(name))


def arrive(page: str) -> dict[str, str] | None:
    """Note the page. After a reload, a link or Back, take up the address and give its run's part.

    At other times the query that Streamlit has is out of date, or empty after a change of page.
    """
    state, context = st.session_state, get_script_run_ctx()
    is_new_tab, state["page"], state["just arrived"] = "page" not in state, page, False
    if not (is_new_tab or (context and context.is_history_navigation)):
        return None
    query, reserved = st.query_params.to_dict(), RUN_KEYS + BROWSER_KEYS
    state[f"settings of {page}"] = {k: text for k, text in query.items() if k not in reserved}
    state["arrivals"], state["just arrived"] = state.get("arrivals", 0) + 1, True
    return {key: text for key, text in query.items() if key in RUN_KEYS}


def for_browser(run: Mapping[str, str]) -> dict[str, Any]:
    """What address-component.js needs to show the run and the page's settings."""
    query = {**run, **st.session_state.get(f"settings of {_page()}", {})}
    return {"page": _page(), "query": query, "arrivals": st.session_state["arrivals"]}


def _page() -> str:
    return st.session_state.get("page", "")


def _settings(name: str) -> dict[str, str]:
    if name in RUN_KEYS + BROWSER_KEYS:
        raise ValueError(f"The address already uses {name!r}. Give the control another name.")
    return st.session_state.setdefault(f"settings of {_page()}", {})


def _spelt(option: object) -> str:
    return str(option).lower() if isinstance(option, bool) else str(option)
