"""The cases of `speed.py`, and the ways to time and tabulate them."""
