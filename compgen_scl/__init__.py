"""Compositional generalisation with Scallop programs and PyTorch."""

__all__: list[str] = []
