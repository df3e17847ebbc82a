"""Everything around the networks when a model reads documents."""
