"""What the commands print about a Run, as text and as JSON."""
