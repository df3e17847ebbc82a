"""Pretrained encoders, their tokenizers, and the files that they come in."""
