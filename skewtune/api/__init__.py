"""The Python interface: `Study`, `SkewTuneClassifier`, `evaluate`, `refit` and Tune trainables."""
