"""What each provenance means. `backends/evaluators/` has the code that computes it."""
