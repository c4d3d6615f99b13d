"""An evaluator is a differentiable function from a batch's tags to its outputs, under one provenance."""
