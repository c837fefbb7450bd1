"""The components of viz/player, mounted in Streamlit."""
