"""From strings to integer features and back, in NumPy and in an exported graph."""
