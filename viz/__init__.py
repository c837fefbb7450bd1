"""Pictures of a Run: `player` draws them in a browser, and `app` puts them on pages."""
