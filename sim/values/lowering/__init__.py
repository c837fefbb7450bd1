"""From a decoded Program to one that computes its tensor data a whole array at a time."""
