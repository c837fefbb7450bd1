"""From what a user asks for to Runs: building and caching, sweeps, what-if and replay."""
