"""A cycle-approximate GPU: one file for each piece of hardware."""
