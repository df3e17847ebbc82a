"""Reads and writes tables, arrays, images and shards. None of it needs Keras."""
