"""T5 as the writer."""
