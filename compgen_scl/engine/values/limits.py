"""How large a program may grow before it is refused."""

from __future__ import annotations

from dataclasses import dataclass, fields

from compgen_scl.engine.values.errors import ScallopError, Span, new_error


class LimitExceeded(Exception):
    """Raised where no rule is at hand, for a caller that can name one."""

    def __init__(self, limit: str, problem: str, advice: str = "If it never stops, bound it") -> None:
        super().__init__(limit, problem, advice)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How large a program may grow before it is refused. Pass one as `limits=` to a `Context` or a `Module`."""

    source: int = 2_000_000
    """Characters in one program text."""
    nesting: int = 50
    """Levels in one formula or expression."""
    alternatives: int = 1_000
    """Rules that one rule's `or`s multiply out to."""
    rounds: int = 100_000
    """Rounds of one recursion."""
    tuples: int = 5_000_000
    """Rows in one relation, or in one file of facts. Past ten columns, a derived row counts once for every ten."""
    steps: int = 30_000_000
    """Rows that the joins of one recursion or relation may visit."""
    string: int = 10_000
    """Characters in a computed string."""
    text: int = 300_000_000
    """Bytes of memory for the strings that one recursion or relation computes."""
    tensors: int = 4_000_000_000
    """Bytes of the values of type `Tensor` that one run, or one call of a module, computes."""
    circuit: int = 10_000_000
    """Terms in one sample's circuit, before or after it is compiled for exact inference."""
    compilation: int = 100_000_000
    """Steps, of about a tenth of a microsecond, that `exact` may take to compile one sample's circuit."""
    proofs: int = 50_000_000
    """Words for one sample's proofs, or for one layer's candidates. Past k = 8, candidates count k / 8 times."""
    cache: int = 12_000_000
    """Words of memory, roughly, for cached circuits and values. Past it some are dropped, and nothing is refused."""

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            if not isinstance(value, int) or value < 1:
                raise new_error(f"the limit `{limit.name}` is {value!r}", "Give a whole number of at least 1.")

    def rows_with(self, columns: int) -> int:
        """How many rows of so many columns a rule may derive."""
        return self.tuples * 10 // max(columns, 10)

    def exceeded(self, limit: str, problem: str, span: Span | None = None, advice: str = "") -> ScallopError:
        """Give the error for passing a limit, which says how to raise it."""
        value = getattr(self, limit)
        how = f"`limits=Limits({limit}=N)`, or `--limit {limit}=N` for the run command"
        hint = f"{advice}, or raise the limit with {how}." if advice else f"Raise the limit with {how}."
        return new_error(f"{problem} (the limit `{limit}` is {value:,})", hint, span)
