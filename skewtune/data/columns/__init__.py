"""Converts cells to values, by a schema that is inferred once and stored with the model."""
