"""scallopy's `io` module."""

from compgen_scl.engine.builtins.fact_files import CSVFileOptions

__all__ = ["CSVFileOptions"]
