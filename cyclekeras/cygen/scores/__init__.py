"""Scores of samples and codes."""
