"""Benchmarks, run from a checkout as `python -m eval.NAME`. They import the package; it never imports them."""
