"""The pages of the app, which app.py lists."""
