"""Searchers. Each is a `ray.tune.search.Searcher` that works in any Tuner."""
