"""The exact compiler. Start with `compiler.py`, which says how the other files fit together."""
