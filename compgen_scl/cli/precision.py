"""How the commands say which way some probabilities were found."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def describe_precision(summary: Mapping[str, Any]) -> str:
    """From what `Measurement.precision` gives."""
    rows, error = summary["rows"], summary["standard_error"]
    methods = ", ".join(f"{count:,} {method}" for method, count in rows.items()) if len(rows) > 1 else summary["method"]
    return f"{methods}, with a standard error of at most {error:.2g}" if error else methods
