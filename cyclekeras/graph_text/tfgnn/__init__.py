"""The graph encoder on TF-GNN."""
