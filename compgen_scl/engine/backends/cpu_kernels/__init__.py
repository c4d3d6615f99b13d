"""The CPU's kernels. Each takes a thread's share of the samples, and walks each one's gates in order.

A process imports only those of its provenance.
"""
