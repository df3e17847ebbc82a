"""Losses, as pure functions of two conditionals and a seed."""
