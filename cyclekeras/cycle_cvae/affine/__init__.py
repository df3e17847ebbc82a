"""The affine case, whose optimum is known."""
