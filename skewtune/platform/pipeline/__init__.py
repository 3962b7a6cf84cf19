"""The steps that a worker runs: split, score trials, ensemble, threshold, evaluate and export."""
