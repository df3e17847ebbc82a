"""CycleCVAE between two unpaired arrays."""
