"""Circuits of `and`, `or` and `not`, and their rewrites. Start with `circuit.py`."""
