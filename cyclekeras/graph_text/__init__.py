"""CycleCVAE between knowledge graphs and text."""
