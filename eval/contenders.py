"""The ways to run a workload on a Scallop engine."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from torch import Tensor

from compgen_scl.engine.facts import FactBatch, Row
from compgen_scl.reasoning.reasoner import Reasoning
from eval.timing import Forward
from eval.workloads import Workload

K = 3


def through_module(scallopy: ModuleType, workload: Workload, provenance: str, **options: Any) -> Forward:
    """Use scallopy's API, which both engines have."""
    certain = list(workload.examples[0])
    rows = scallopy.InputMapping(workload.rows, disjunctive_dim=1 if workload.exclusive else None)
    module = scallopy.Module(
        file=str(workload.program),
        provenance=provenance,
        k=K,
        non_probabilistic=certain,
        input_mappings={workload.uncertain: rows},
        output_relation=workload.output,
        output_mapping=workload.output_rows,
        **options,
    )

    def forward(examples: Sequence[int], probabilities: Tensor) -> Tensor:
        facts = {relation: [workload.examples[index][relation] for index in examples] for relation in certain}
        return module(**facts, **{workload.uncertain: probabilities})

    return forward


def through_reasoner(workload: Workload, provenance: str, wanted: Sequence[Sequence[Row]]) -> Forward:
    """Use the embedded engine as the tasks do. `wanted` has the output rows of each example."""
    reasoner = Reasoning(provenance=provenance, k=K).load(workload.program)
    samples = [workload.sample(example) for example in workload.examples]

    def forward(examples: Sequence[int], probabilities: Tensor) -> Tensor:
        batch = FactBatch([samples[index] for index in examples], probabilities.flatten())
        return reasoner.infer(batch, workload.output, [wanted[index] for index in examples]).probabilities

    return forward
