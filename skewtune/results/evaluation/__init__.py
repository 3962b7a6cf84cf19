"""Evaluates a saved model on new rows: metrics, and drift since training."""
