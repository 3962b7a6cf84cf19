"""The terminal's rendering of a study's results."""
