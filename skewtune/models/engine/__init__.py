"""Trains many small networks at once, as one stack, on a CPU or a GPU. See docs/engine.md."""
