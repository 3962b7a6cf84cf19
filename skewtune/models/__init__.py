"""Estimators, samplers, the stacked torch engine and the saved model. No Ray, no MLflow."""
