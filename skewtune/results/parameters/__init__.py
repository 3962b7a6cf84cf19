"""Parameter analysis: chosen values, response curves, significance and a recommendation."""
