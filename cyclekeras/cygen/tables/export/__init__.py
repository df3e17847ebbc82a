"""The serving signatures of the model of a table. Only export imports this."""
