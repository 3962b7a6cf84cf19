"""Migrations of the study database, one module for each format that they start from."""
