"""Readers that convert the bytes of a source to chunks of rows, one for each file format."""
