"""Named and generated arrays."""
