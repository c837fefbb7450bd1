"""Where a run's time goes, and which wait costs the most."""
