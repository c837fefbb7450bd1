"""The front end for TIRx. It is the only part of `sim` that imports tvm."""
