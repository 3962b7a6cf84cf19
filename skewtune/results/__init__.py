"""Typed results and their statistics, computed from the study database alone."""
