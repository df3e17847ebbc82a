"""CyGen for tables of mixed columns."""
