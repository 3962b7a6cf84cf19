"""Resolves a study's spec into datasets, searches, pipeline steps and a cost estimate."""
