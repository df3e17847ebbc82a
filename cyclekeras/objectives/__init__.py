"""Losses, as pure functions of conditionals and a seed."""
