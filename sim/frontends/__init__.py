"""From a kernel language to a Program."""
