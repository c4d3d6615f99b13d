"""Time `exact`'s circuits, forward and backward, in our kernels and in KLay. Values and gradients must agree."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from compgen_scl import engine
from compgen_scl._console import log
from compgen_scl.cli.command import command
from compgen_scl.engine.api.module_inputs import InputReader
from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.devices import backend_for
from compgen_scl.engine.backends.evaluators.base import EvaluationOptions, Evaluator
from compgen_scl.engine.backends.evaluators.dispatch import evaluator
from compgen_scl.engine.circuit.circuit import NOT, Circuit
from compgen_scl.engine.circuit.exact.compiler import to_sum_product
from compgen_scl.engine.grounding.encoding import Encoder
from compgen_scl.engine.provenance.exact import Exact
from compgen_scl.engine.runtime.requests import EncodedBatch, SharedRows
from compgen_scl.engine.values.arrays import new_seed
from compgen_scl.engine.values.facts import as_row
from eval import report
from eval.report import figure
from eval.timing import Keywords, Outcome, Step, difference, forward_and_backward
from eval.workloads import WORKLOADS

DEFAULT_WORKLOADS = ["sum_15", "addition_15", "kinship_3", "corners_4"]


def circuit_and_tags(name: str, batch: int) -> tuple[Circuit, Tensor]:
    """Give the first sample's circuit of sums and products, and (batch, inputs) of its tags."""
    workload = WORKLOADS[name]()
    module, inputs = workload.module(engine, provenance="exact"), workload.inputs(1, 0)
    definition, disjunctions = module.ctx.definition, inputs.pop("disjunctions", {})
    session, arguments = definition.session(), workload.arguments
    outputs = {arguments["output_relation"]: SharedRows(tuple(map(as_row, arguments["output_mapping"] or [()])))}

    def read(encoder: Encoder) -> EncodedBatch:
        return InputReader(encoder, definition.mappings, session.program.certain, False).read(inputs, disjunctions)

    encoded, groundings = session.ground(read, outputs)
    tags = encoded.tags.detach()[session.lay_out(encoded, groundings).positions]
    with session.reporting_limits_for(outputs):
        circuit = to_sum_product(groundings[0].circuit, engine.Limits())
    return circuit, tags * torch.linspace(0.99, 0.9, batch)[:, None]


def in_klay(circuit: Circuit, device: str, compiled: bool) -> Step:
    """KLay negates only literals, so each "none of this group" becomes an input, which one product computes."""
    import klay

    theirs = klay.Circuit()
    nodes = [theirs.false_node(), theirs.true_node(), *(theirs.literal_node(i + 1) for i in range(circuit.inputs))]
    sums, negated = [*torch.zeros(2, circuit.inputs), *torch.eye(circuit.inputs)], []
    for _, gate in circuit.gates():
        if gate.kind == NOT:
            negated.append(sums[gate.terms[0][0]])
            nodes.append(theirs.literal_node(circuit.inputs + len(negated)))
        else:
            nodes.append(theirs.or_node([theirs.and_node([nodes[a], nodes[b]]) for a, b in gate.terms]))
        sums.append(sum(sums[left] for left, _ in gate.terms))
    outputs = circuit.wiring.outputs.tolist()
    roots = {node: place for place, node in enumerate(dict.fromkeys(outputs))}
    for node in roots:
        theirs.set_root(nodes[node])
    theirs.remove_unused_nodes()
    module = theirs.to_torch_module("real", compile=compiled).to(device)
    members = torch.stack([*negated, sums[0]], 1).to(device)
    places = slice(None) if len(roots) == len(outputs) else [roots[node] for node in outputs]

    return forward_and_backward(lambda tags: module(torch.cat([tags, 1 - tags @ members], 1))[:, places])


def in_our_kernels(circuit: Circuit, batch: int, device: str) -> Step:
    options = EvaluationOptions(backend_for(device), engine.Limits())
    evaluate = evaluator(Exact(), CircuitBatch([circuit] * batch), options)

    def step(inputs: Keywords) -> Outcome:
        values = _Evaluated.apply(inputs["tags"], evaluate)
        return Outcome(
            values.numpy(force=True), [torch.autograd.grad(values.square().sum(), inputs["tags"])[0].numpy(force=True)]
        )

    return step


class _Evaluated(torch.autograd.Function):
    """Our kernels pay for autograd, as KLay does."""

    @staticmethod
    def forward(context: Any, tags: Tensor, evaluate: Evaluator) -> Tensor:
        context.evaluation = evaluate(tags.numpy(force=True), new_seed)
        return torch.from_numpy(context.evaluation.values).to(tags)

    @staticmethod
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(context.evaluation.gradient(gradients.numpy(force=True))).to(gradients), None


def repeated(tags: Tensor) -> Iterator[Keywords]:
    while True:
        yield {"tags": tags.clone().requires_grad_()}


@command
def main(argv: Sequence[str]) -> None:
    parser = report.new_parser("versus_klay", __doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=DEFAULT_WORKLOADS, metavar="NAME")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 16, 256])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", action="store_true", help="let KLay use torch.compile, which takes minutes")
    args = parser.parse_args(argv)
    stopwatch, results = report.stopwatch(args), []
    for name in args.workloads:
        log(f"timing {name}")
        circuit, tags = circuit_and_tags(name, max(args.batches))
        tags = tags.to(args.device)
        for batch in args.batches:
            ours = stopwatch.run(partial(in_our_kernels, circuit, batch, args.device), repeated(tags[:batch]))
            theirs = stopwatch.run(partial(in_klay, circuit, args.device, args.compile), repeated(tags[:batch]))
            times = {"klay_ms": 1000 * theirs.warm, "embedded_ms": 1000 * ours.warm, "speedup": theirs.warm / ours.warm}
            case = {"workload": name, "terms": circuit.term_count, "batch": batch}
            results.append(case | times | report.agreement(difference(ours.outcomes, theirs.outcomes)))
    keys = "klay_ms", "embedded_ms", "speedup"
    rows = [
        [r["workload"], f"{r['terms']:,}", str(r["batch"]), *(figure(r[key]) for key in keys), report.verdict(r)]
        for r in results
    ]
    headings = ["workload", "terms", "batch", "KLay", "ours", "speed-up", "agree"]
    report.publish(args, results, [report.table("Exact circuits, ms for a step", headings, rows)])


if __name__ == "__main__":
    sys.exit(main())
