"""The paper's picture task."""
