"""Scores of texts, triples and linked mentions."""
