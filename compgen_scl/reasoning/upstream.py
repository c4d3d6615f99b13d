"""Upstream's `scallopy` package, behind the methods of our `Module`."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from compgen_scl.engine import Fact, FactBatch, Inference, InputMapping, Module, Proof, Row, Sample
from compgen_scl.engine.alias import is_alias
from compgen_scl.engine.runtime.measurement import timed
from compgen_scl.engine.syntax.files import read_text
from compgen_scl.errors import InputError
from compgen_scl.reasoning.bundle import Bundle, bundle
from compgen_scl.reasoning.timing import timed_call

PROVENANCES = (
    "diffaddmultprob",
    "diffmaxmultprob",
    "diffminmaxprob",
    "diffnandminprob",
    "diffnandmultprob",
    "diffsamplekproofs",
    "difftopbottomkclauses",
    "difftopkproofs",
)
_RESERVED_GROUP_IDS = 2**16
_STATED_FACT = re.compile(r"(?m)^rel (0\.\d+)::(\w+)\(\)(?=\s+(?:rel|type)\b|\s*\Z)")
_OPTIONS_THAT_ONLY_TUNE_OURS = ("worlds", "limits")
_FOREIGN_CODE = ("foreign_functions", "foreign_predicates", "foreign_attributes")


def import_scallopy() -> ModuleType:
    try:
        scallopy = import_module("scallopy")
    except ImportError as error:
        raise InputError(
            f"scallopy cannot be imported ({error}); install version 0.2.5 from "
            "https://github.com/scallop-lang/scallop, or use the embedded engine, which needs nothing more"
        ) from error
    if is_alias(scallopy):
        raise InputError(
            "`scallopy` means the embedded engine in this process, so upstream's cannot be run; "
            "start it without `compgen-scl python` and `alias_scallopy()`, or use the embedded engine"
        )
    return scallopy


def _scallopy_module(program: Path | Bundle, provenance: str, k: int, options: Mapping[str, Any]) -> Any:
    """Give scallopy's `Module`, with its own `InputMapping` in place of each of ours."""
    scallopy = import_scallopy()

    def converted(mapping: Any) -> Any:
        if not isinstance(mapping, InputMapping):
            return mapping
        rows: list[Any] = list(mapping.rows)
        for size in reversed(mapping.shape):
            rows = [rows[start : start + size] for start in range(0, len(rows), size)]
        names = ("disjunctive", "disjunctive_dim", "retain_threshold", "retain_k", "sample_dim", "sample_strategy")
        return scallopy.InputMapping(rows[0], **{name: getattr(mapping, name) for name in names})

    options = {name: value for name, value in options.items() if name not in _OPTIONS_THAT_ONLY_TUNE_OURS}
    if options.pop("log_space", False):
        raise InputError("scallopy has no `log_space`; give it probabilities, or use the embedded engine")
    mappings = {relation: converted(each) for relation, each in options.get("input_mappings", {}).items()}
    return scallopy.Module(file=str(program), provenance=provenance, k=k, **{**options, "input_mappings": mappings})


class UpstreamModule(nn.Module):
    """Gives upstream's numbers, quirks included. It may leave out a row whose probability is 0, unless that is wanted.

    Upstream cannot take gradients reliably through a program that states probabilities of its own, and may panic even
    without them. So a line such as `rel 0.05::rare()` is taken out, and passed with each sample's facts.
    """

    def __init__(
        self,
        program: Path | Bundle,
        provenance: str,
        k: int,
        options: Mapping[str, Any],
        on_our_engine: Callable[[], Module],
    ) -> None:
        super().__init__()
        if provenance not in PROVENANCES:
            raise InputError(
                f"scallopy has no differentiable provenance called {provenance!r}; "
                f"choose from {', '.join(PROVENANCES)}, or use the embedded engine"
            )
        if foreign := [name for name in _FOREIGN_CODE if options.get(name)]:
            raise InputError(f"{program}: scallopy's `Module` takes no `{foreign[0]}`; use the embedded engine")
        options = {name: value for name, value in options.items() if name not in _FOREIGN_CODE}
        scallopy = import_scallopy()
        self._program, self._on_our_engine = program, cache(on_our_engine)
        self._with_options = cache(partial(_scallopy_module, program, provenance, k, options))
        self._tagged = scallopy.Context(provenance=provenance, k=k)
        self._certain = scallopy.Context(provenance="unit")
        text, self._stated = _without_stated_facts(program)
        with self._reporting_failure():
            for context in self._tagged, self._certain:
                if self._stated and context is self._tagged:
                    context.add_program(text)
                elif isinstance(program, Bundle):
                    context.add_program(program.text)
                else:
                    context.import_file(str(program))
            # Upstream numbers the program's exclusive groups from 0, and the caller's too. Empty groups use up ids.
            for relation in self._tagged.relations()[:1]:
                self._tagged.add_facts(relation, [], disjunctions=[[]] * _RESERVED_GROUP_IDS)
        if options:
            self._with_options()

    def forward(self, **inputs: Any) -> Any:
        module = self._with_options()
        module.train(self.training)
        return timed_call(module, **inputs)

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        def infer(probabilities: Tensor) -> Inference:
            return self._infer(FactBatch(batch.samples, probabilities), relation, wanted)

        return timed_call(infer, probabilities=batch.probabilities)

    def _infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None) -> Inference:
        if not batch.samples:
            return Inference([], batch.probabilities.new_zeros(0, 0))
        # Upstream pads its inputs with tensors that it makes on the CPU.
        tags = batch.probabilities.cpu().split([len(sample.uncertain) for sample in batch.samples])
        tags = tuple(torch.cat([each, each.new_tensor([*self._stated.values()])]) for each in tags)
        stated = tuple((name, ()) for name in self._stated)
        samples = [Sample(each.certain, (*each.uncertain, *stated), each.groups) for each in batch.samples]
        with self._reporting_failure():
            forward = self._tagged.forward_function(output=relation)
            if wanted is None:
                # One call for the batch would not say which sample derived which row.
                found = [_every_row(forward, relation, *pair) for pair in zip(samples, tags, strict=True)]
                rows, values = zip(*found, strict=True)
            else:
                rows = tuple(map(list, wanted))
                values = _wanted_rows(forward, relation, samples, tags, wanted)
        return Inference(list(rows), pad_sequence([v.to(batch.probabilities) for v in values], batch_first=True))

    def prefetch(self, samples: Sequence[Sample], relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> None:
        """Upstream keeps nothing between calls."""

    def derive(self, facts: Iterable[Fact], relation: str) -> Sequence[Row]:
        rows_by_relation = defaultdict(list)
        for name, row in facts:
            rows_by_relation[name].append(row)
        with timed(), self._reporting_failure():
            context = self._certain.clone()
            for name, rows in rows_by_relation.items():
                context.add_facts(name, rows)
            context.run()
            return sorted(context.relation(relation))

    def explain(self, batch: FactBatch, relation: str, rows: Sequence[Row], k: int) -> list[dict[Row, list[Proof]]]:
        """Upstream's proofs do not name their facts, so these come from the embedded engine."""
        return self._on_our_engine().explain(batch, relation, rows, k)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Converting a tensor with requires_grad", module="scallopy")
                yield
        except (InputError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A Rust panic is not an Exception.
            raise InputError(f"{self._program}: scallopy failed: {error}") from error


def _without_stated_facts(program: Path | Bundle) -> tuple[str, dict[str, float]]:
    """Give the text with each such fact declared as an input, and their probabilities."""
    text = program.text if isinstance(program, Bundle) else read_text(program, None)
    if _STATED_FACT.search(text) and isinstance(program, Path):
        text = bundle(program).text
    stated = {}

    def declared(line: re.Match[str]) -> str:
        tag, name = line.groups()
        if len(re.findall(rf"(?:::|\brel |\btype ){name}\b", text)) > 1:
            return line[0]
        stated[name] = float(tag)
        return f"type {name}()"

    return _STATED_FACT.sub(declared, text), stated


def call_arguments(samples: Sequence[Sample], tags: Sequence[Tensor]) -> dict[str, Any]:
    """Give the keywords for a call of scallopy's `Module`. `tags[i]` is (uncertain facts of sample i,).

    Exclusive groups go as lists, since the groups of two disjunctive input mappings would get the same id.
    """
    facts: dict[str, list[list[tuple[Tensor | None, Row]]]] = defaultdict(lambda: [[] for _ in samples])
    groups: dict[str, list[list[list[int]]]] = defaultdict(lambda: [[] for _ in samples])
    for index, (sample, sample_tags) in enumerate(zip(samples, tags, strict=True)):
        places = []
        for (name, row), tag in zip(sample.uncertain, sample_tags.unbind(), strict=True):
            places.append(len(facts[name][index]))
            facts[name][index].append((tag, row))
        for name, row in sample.certain:
            facts[name][index].append((None, row))
        for group in filter(None, sample.groups):
            name, *others = sorted({sample.uncertain[member][0] for member in group})
            if others:
                raise InputError(
                    f"an exclusive group holds facts of both {name} and {others[0]}, which scallopy cannot express; "
                    "make them rows of one relation, or use the embedded engine"
                )
            groups[name][index].append([places[member] for member in group])
    return {**facts, "disjunctions": dict(groups)}


def _call(forward: Any, relation: str, samples: Sequence[Sample], tags: Sequence[Tensor], **options: Any) -> Any:
    arguments = call_arguments(samples, tags)
    if arguments.keys() == {"disjunctions"}:
        # Upstream reads the batch size from its inputs, so it needs one.
        arguments[relation] = [[] for _ in samples]
    return forward(**arguments, **options)


def _every_row(forward: Any, relation: str, sample: Sample, tags: Tensor) -> tuple[list[Row], Tensor]:
    rows, values = _call(forward, relation, [sample], [tags])
    order = sorted(range(len(rows)), key=rows.__getitem__)
    return [rows[column] for column in order], values[0, order]


def _wanted_rows(
    forward: Any, relation: str, samples: Sequence[Sample], tags: Sequence[Tensor], wanted: Sequence[Sequence[Row]]
) -> tuple[Tensor, ...]:
    columns = {row: column for column, row in enumerate(dict.fromkeys(row for rows in wanted for row in rows))}
    if not columns:
        return torch.zeros(len(samples), 0).unbind()
    values = _call(forward, relation, samples, tags, output_mappings={relation: list(columns)})
    return tuple(sample[[columns[row] for row in rows]] for sample, rows in zip(values, wanted, strict=True))
