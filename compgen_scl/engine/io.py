"""scallopy's `io` module."""

from compgen_scl.engine.fact_files import CSVFileOptions

__all__ = ["CSVFileOptions"]
