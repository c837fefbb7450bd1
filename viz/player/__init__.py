"""The browser's components: their JavaScript and CSS, and their data. None needs Streamlit."""
