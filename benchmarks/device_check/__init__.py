"""The cases of `gpu_check.py`, and the ways to run, compare and tabulate them."""
