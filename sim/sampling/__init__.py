"""Choosing the SMs to simulate, and estimating the rest of the grid."""
