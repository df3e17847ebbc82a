"""Readers, data sets and batching."""
