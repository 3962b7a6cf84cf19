"""Features that are constructed from several columns, or from a column's statistics."""
