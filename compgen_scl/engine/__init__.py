"""Scallop on tensors."""
