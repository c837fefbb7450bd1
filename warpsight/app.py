"""The Streamlit entry point. `warpsight app` runs it."""

import streamlit as st

from warpsight.viz.app import frame
from warpsight.viz.app.pages import (
    compare,
    ladder,
    lessons,
    machine,
    softmax,
    stalls,
    timeline,
    values,
    what_if,
)

if __name__ == "__main__":
    frame.show(
        [
            st.Page(machine.page, title="Machine", url_path="machine", default=True),
            st.Page(timeline.page, title="Timeline", url_path="timeline"),
            st.Page(stalls.page, title="Stalls", url_path="stalls"),
            st.Page(values.page, title="Values", url_path="values"),
            st.Page(what_if.page, title="What if", url_path="what-if"),
            st.Page(compare.page, title="Compare", url_path="compare"),
            st.Page(lessons.page, title="Lessons", url_path="lessons"),
            st.Page(ladder.page, title="GEMM ladder", url_path="ladder"),
            st.Page(softmax.page, title="Online softmax", url_path="softmax"),
        ]
    )
