"""A stand-in for a GPU, under code that was written for a real one.

`device.py` installs it. It makes torch (`tensors.py`, `cuda.py`) and TVM (`compiler.py`,
`driver.py`) believe in a card, and hands each call of a kernel to one of two subclasses:
`capture.py` only notes the launches, and `virtual.py` computes, times and checks them.
"""
