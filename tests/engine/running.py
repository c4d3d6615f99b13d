"""Short ways for tests to run a program."""

import pytest
import torch

from compgen_scl.engine import Context, Module, ScallopError

DIFFERENTIABLE = [
    "diffminmaxprob",
    "diffaddmultprob",
    "diffnandmultprob",
    "diffmaxmultprob",
    "diffnandminprob",
    "diffsamplekproofs",
    "difftopkproofs",
    "difftopbottomkclauses",
    "exact",
]

DIGIT_SUM = "type a(i32), b(i32)\nrel total(x + y) = a(x) and b(y)"


def context_for(program, provenance="unit", **options):
    context = Context(provenance, **options)
    context.add_program(program)
    return context


def rows(program, relation="q", provenance="unit", **options):
    context = context_for(program, provenance, **options)
    context.run()
    return context.relation(relation)


def column(program, relation="q", **options):
    return [value for (value,) in rows(program, relation, **options)]


def tags(program, provenance, relation="q", **options):
    return {row: tag for tag, row in rows(program, relation, provenance, **options)}


def refusal(program, provenance="unit", **options):
    with pytest.raises(ScallopError) as raised:
        context_for(program, provenance, **options).run()
    return str(raised.value)


def digit_sum(provenance="difftopkproofs", digits=3, **options):
    options = {"output_mapping": range(2 * digits - 1), **options}
    mappings = {"a": range(digits), "b": range(digits)}
    return Module(program=DIGIT_SUM, provenance=provenance, input_mappings=mappings, output_relation="total", **options)


def value_and_gradient(program, provenance, probabilities, **options):
    """For a program from `a(i32)` to `q()`."""
    mappings = {"a": range(len(probabilities))}
    program = f"type a(i32)\n{program}"
    module = Module(None, program, provenance=provenance, input_mappings=mappings, output_mappings={"q": ()}, **options)
    inputs = torch.tensor([probabilities], dtype=torch.float64, requires_grad=True)
    value = module(a=inputs)
    value.backward()
    return value.item(), inputs.grad[0].tolist()
