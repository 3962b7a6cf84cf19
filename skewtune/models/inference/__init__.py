"""The saved model: its ensemble, calibration, threshold, explanations and file format."""
