"""Chooses a table's split: by group, by time or at random."""
