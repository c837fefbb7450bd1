"""From PTX instructions to operations, for every front end."""
