"""scallopy's `io` module."""

from compgen_scl.engine.builtins.fact_files.options import CSVFileOptions

__all__ = ["CSVFileOptions"]
