"""The Streamlit app: its pages and lessons, and the run that each browser tab shows."""
