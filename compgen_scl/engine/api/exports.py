"""Every name of the package `compgen_scl.engine` that is quick to import."""

# ruff: noqa: F401

import builtins as _builtins

import compgen_scl.engine.io as io
from compgen_scl.engine.alias import alias_scallopy
from compgen_scl.engine.api.context import Context
from compgen_scl.engine.api.input_mapping import InputMapping
from compgen_scl.engine.builtins.attributes import AstNode, ForeignAttributeProcessor, foreign_attribute
from compgen_scl.engine.builtins.attributes import DeclaredType as AstTypeNode
from compgen_scl.engine.builtins.decorators import Facts, foreign_function, foreign_predicate
from compgen_scl.engine.builtins.decorators import TagType as _TagType
from compgen_scl.engine.builtins.fact_files.options import CSVFileOptions
from compgen_scl.engine.builtins.interface import ForeignFunction, ForeignPredicate, GenericTypeParameter
from compgen_scl.engine.debugging.proofs import Proof
from compgen_scl.engine.provenance.base import ScoreKind
from compgen_scl.engine.provenance.precision import Precision
from compgen_scl.engine.provenance.registry import score_kind
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.runtime.measurement import Measurement, measure
from compgen_scl.engine.values import errors as _errors
from compgen_scl.engine.values import types as _values
from compgen_scl.engine.values.errors import ScallopError, ScallopWarning
from compgen_scl.engine.values.facts import Fact, FactBatch, Inference, Row, Sample
from compgen_scl.engine.values.limits import Limits
from compgen_scl.engine.values.types import Scalar as _Scalar

# Upstream's other names for these.
ScallopContext = Context
Map = InputMapping
Generic = GenericTypeParameter
ff, fp = foreign_function, foreign_predicate

i8, i16, i32, i64, i128, isize = _Scalar.i8, _Scalar.i16, _Scalar.i32, _Scalar.i64, _Scalar.i128, _Scalar.isize
u8, u16, u32, u64, u128, usize = _Scalar.u8, _Scalar.u16, _Scalar.u32, _Scalar.u64, _Scalar.u128, _Scalar.usize
f32, f64, char, bool, Entity = _Scalar.f32, _Scalar.f64, _Scalar.char, _Scalar.bool, _Scalar.Entity
String = Symbol = _Scalar.String
DateTime, Duration = _Scalar.DateTime, _Scalar.Duration
Any, Number, Float = _values.ANY, _values.NUMBER, _values.FLOAT
Integer, SignedInteger, UnsignedInteger = _values.INTEGER, _values.SIGNED, _values.UNSIGNED
Tensor = _Scalar.Tensor

none, natural, boolean, prob = _TagType.none, _TagType.natural, _TagType.boolean, _TagType.prob
diff_prob, exclusion = _TagType.diff_prob, _TagType.exclusion
exclusive_prob, exclusive_diff_prob = _TagType.exclusive_prob, _TagType.exclusive_diff_prob


def torch_tensor_enabled() -> _builtins.bool:
    """Whether a column may hold tensors, which upstream's programs ask before they use one."""
    return True


class ScallopProvenance:
    def __init_subclass__(cls) -> None:
        raise _errors.unsupported("a `ScallopProvenance`", "Subclass `Semiring`, whose methods work on tensors.")


Provenance = ScallopProvenance
