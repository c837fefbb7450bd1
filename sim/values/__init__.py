"""The values that a kernel computes, worked out in NumPy."""
