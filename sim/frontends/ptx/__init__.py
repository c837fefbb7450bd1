"""From the text of a PTX kernel to a Program, whichever compiler wrote it.

`parser.py` splits the text, `reader.py` decodes each instruction, and `flow.py` turns branches into
loops and conditions. `folding.py`, `loops.py` and `guards.py` then recover what the compiler had
known, and `tensor_maps.py` folds the maps that the kernel makes. `kernel.py` runs them in order.
"""
