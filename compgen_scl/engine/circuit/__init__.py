"""Circuits of and, or and not, and their layout as layers of index arrays."""
