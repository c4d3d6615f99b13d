"""One step of a program that calls neural networks or holds tensors.

Grounding takes foreign code to be pure. It may call it twice with the same arguments, and it caches what follows from
the results. A network is not pure: its weights change, it may use dropout, and each result has an autograd graph that
serves one backward pass. But it can be made pure for a while, by remembering its results. That while is a *step*: one
call of a module, or one run of a context.

Within a step, a neural predicate gives the same facts to every rule, and `a + b` is the same tensor wherever it is
written. For the next step, all that was grounded is thrown away together with the `Step` (`Session.start_step`).
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.builtins.interface import Foreign, ForeignFunction, ForeignPredicate
from compgen_scl.engine.values.arrays import is_tensor
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import LimitExceeded
from compgen_scl.engine.values.tensors import TensorValue, without_handle

Code = TypeVar("Code", bound=Foreign)


class Step:
    """The owner of all the tensors that foreign code and the program's arithmetic give in one step.

    Its `program` is pure, and can be run for as long as the step is kept. That program refers to the step only weakly.
    So the tensors are freed as soon as the step is dropped, though plans may wait for the garbage collector.
    """

    def __init__(self, program: Program) -> None:
        self.program, self._holds_tensors, self._bytes_left = program, program.holds_tensors, program.limits.tensors
        self._results: dict[Hashable, Any] = {}
        if program.holds_tensors or program.user_code:
            self.program = replace(
                program,
                functions=self._remembering(program.functions, Step._call_function),
                predicates=self._remembering(program.predicates, Step._call_predicate),
                holds_tensors=False,
                user_code=(),
            )

    def _remembering(self, named_code: Mapping[str, Code], call: Callable[..., Any]) -> dict[str, Code]:
        step = weakref.proxy(self)

        def remembering(code: Code) -> Code:
            changes: dict[str, Any] = {"implementation": partial(call, step, code)}
            if isinstance(code, ForeignPredicate) and code.on_tensors:
                changes["on_tensors"] = partial(Step._test_tensors, step, code)
            return replace(code, **changes)

        return {name: remembering(code) if self._may_meet_tensors(code) else code for name, code in named_code.items()}

    def _may_meet_tensors(self, code: Foreign) -> bool:
        """Other code is left as it is, and so is no slower."""
        if code.record is None:
            return self._holds_tensors and code.may_take_tensors
        # A predicate may prove to be neural in mid-step, and its facts must be the same for the rest of it.
        return self._holds_tensors or code.is_neural or isinstance(code, ForeignPredicate)

    def _call_function(self, function: ForeignFunction, *arguments: Any) -> Any:
        if (key := _call_key(function, arguments)) not in self._results:
            result = function.implementation(*map(without_handle, arguments))
            self._count_bytes([result])
            self._results[key] = result
        return self._results[key]

    def _call_predicate(self, predicate: ForeignPredicate, *arguments: Any) -> Iterator[tuple[Any, Row]]:
        """It yields as the predicate does, so that a limit can stop one that never ends."""
        if predicate.on_tensors and isinstance(arguments[0], TensorValue):
            yield self._test_tensors(predicate, [arguments])[0], ()
            return
        if (key := _call_key(predicate, arguments)) in self._results:
            yield from self._results[key]
            return
        facts = []
        for tag, outputs in predicate.implementation(*map(without_handle, arguments)):
            if self._holds_tensors:
                self._count_bytes(outputs)
            facts.append((tag, outputs))
            yield tag, outputs
        if self._holds_tensors or predicate.is_neural:
            self._results[key] = facts

    def _test_tensors(self, predicate: ForeignPredicate, calls: Sequence[Row]) -> list[Any]:
        assert predicate.on_tensors
        new = [arguments for arguments in calls if (predicate, arguments) not in self._results]
        tags = predicate.on_tensors([tuple(map(without_handle, arguments)) for arguments in new])
        self._results.update(((predicate, arguments), tag) for arguments, tag in zip(new, tags, strict=True))
        return [self._results[predicate, arguments] for arguments in calls]

    def _count_bytes(self, values: Iterable[Any]) -> None:
        self._bytes_left -= sum(value.numel() * value.itemsize for value in values if is_tensor(value))
        if self._bytes_left < 0:
            raise LimitExceeded("tensors", "computes too many tensors")


def _call_key(code: Foreign, arguments: Row) -> Hashable:
    """The types tell 1 from 1.0, for code that takes either."""
    return code, arguments, tuple(map(type, arguments))
