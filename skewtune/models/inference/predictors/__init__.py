"""Fitted classifiers as arrays and plain data, which a model file stores instead of estimators."""
