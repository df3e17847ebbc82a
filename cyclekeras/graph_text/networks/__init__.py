"""Building blocks that the readers and the writers share."""
