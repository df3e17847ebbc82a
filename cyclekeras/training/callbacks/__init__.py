"""Checkpoints, pacing and records of a `fit`."""
