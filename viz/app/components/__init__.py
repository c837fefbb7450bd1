"""The components of viz/player, mounted in Streamlit."""

from typing import Any

import streamlit as st

from warpsight.viz.player.components import Component


def mount(component: Component, key: str, data: Any, **callbacks: Any) -> Any:
    name = "warpsight_" + component.module.removesuffix(".js")
    register = st.components.v2.component(name, js=component.js, css=component.css or None)
    return register(key=key, data=data, **callbacks)
