"""Count the time of an engine other than ours in `measure`, forward and backward, as ours counts its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

from compgen_scl.engine import Inference
from compgen_scl.engine.runtime.autograd import time_backward
from compgen_scl.engine.runtime.measurement import current_measurement


def timed_call(function: Callable[..., Any], /, **inputs: Any) -> Any:
    """The function gives an `Inference`, or anything that a `Module` does."""
    if (measurement := current_measurement()) is None:
        return function(**inputs)
    # A view marks where the networks' part of the backward pass begins.
    views = {name: value.view_as(value) for name, value in inputs.items() if isinstance(value, Tensor)}
    with measurement.stopwatch:
        result = function(**inputs | views)
    outputs = result.values() if isinstance(result, Mapping) else [result]
    tensors = [
        output.probabilities if isinstance(output, Inference) else output[1] if isinstance(output, tuple) else output
        for output in outputs
    ]
    time_backward(measurement.stopwatch, views.values(), tensors)
    return result
