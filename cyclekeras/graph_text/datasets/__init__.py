"""WebNLG, and a small generated corpus."""
