"""Executors run tasks: on Ray Tune, in forked workers, in this process, or as a replay."""
