"""Reads graphs, texts and pairs from files."""
