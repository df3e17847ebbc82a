"""CyGen, a generative model with no prior, and its baselines."""
