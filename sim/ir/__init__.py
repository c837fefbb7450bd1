"""The Program: its statements, its instruction set, and the passes that transform it."""
