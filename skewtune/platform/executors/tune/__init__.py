"""Runs tasks on Ray Tune, with one long-lived Tune trial for each worker."""
