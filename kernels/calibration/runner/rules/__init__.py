"""One rule for each benchmark, which solves its rows for some of the model's parameters."""
