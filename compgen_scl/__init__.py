"""Compositional generalisation with Scallop programs and PyTorch."""

__all__: list[str] = []
__version__ = "0.1.0"
