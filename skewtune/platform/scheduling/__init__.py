"""Runs in the driver: asks searchers for configs, creates tasks and stores their results."""
