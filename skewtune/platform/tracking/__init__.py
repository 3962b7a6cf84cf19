"""Mirrors the database into MLflow, from a process of its own."""
