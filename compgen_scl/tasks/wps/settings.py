"""The flags of `train --task wps`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from compgen_scl.tasks.settings import Settings, flag

STORY_ENCODER = "cross-encoder/nli-deberta-v3-base"
FIELD_FLAGS = {
    "text_field": "the field or column of your file that holds each problem, if its name is not a usual one",
    "question_field": "the one that holds the question, if that is apart from the text",
    "answer_field": "the one that holds the answer",
}
_STORY_DEFAULTS = {
    "encoder": STORY_ENCODER,
    "epochs": 5,
    "batch_size": 10,
    "learning_rate": 1.2e-3,
    "ignore_weight": 0.15,
    "operations": True,
    "bfloat16": True,
}
_OF_CLAUSES = (
    *("clauses", "prior", "exploration", "word_noise", "lexicon", "hints"),
    *("people", "readers", "out_of_turn"),
)


class WpsSettings(Settings):
    DATASETS: ClassVar[tuple[str, ...]] = ("bundled", "paper", "mawps", "benchmarks", "generated")
    PATHS: ClassVar[tuple[str, ...]] = ("encoder",)
    FORMERLY: ClassVar[Mapping[str, Any]] = {"operations": False, "bfloat16": False}

    data: str | tuple[str, ...] = Field(
        "bundled",
        description="bundled, paper, mawps, benchmarks (all of MultiArith and SVAMP), generated (long stories), "
        "or a table, JSON or XML file",
    )
    text_field: str | tuple[str, ...] | None = Field(None, description=FIELD_FLAGS["text_field"])
    question_field: str | tuple[str, ...] | None = Field(None, description=FIELD_FLAGS["question_field"])
    answer_field: str | tuple[str, ...] | None = Field(None, description=FIELD_FLAGS["answer_field"])
    perception: Literal["clauses", "story"] = Field(
        "clauses",
        description="small networks that read a clause at a time, or a pretrained encoder that reads the whole story; "
        "story changes these defaults: "
        + ", ".join(f"{flag(name)} {value}" for name, value in _STORY_DEFAULTS.items()),
    )
    encoder: str | None = Field(None, description="a pretrained text encoder: a Hugging Face model's name, or a folder")
    operations: bool = Field(
        False, description="with --perception story, also learn products, quotients and comparisons"
    )
    bfloat16: bool = Field(
        False, description="with --perception story, let the frozen encoder use bfloat16 on a CPU that has it built in"
    )
    provenance: str = "difftopkproofs"
    epochs: int = 15
    batch_size: int = 16
    learning_rate: float = 5e-3

    clauses: bool = Field(True, description="read each quantity in its own clause, and not in the whole problem")
    prior: bool = Field(True, description="begin training with a prior against asking for the start or a change")
    exploration: bool = Field(True, description="reward doubt about roles early in training")
    distractors: bool = Field(True, description="add irrelevant quantities, copied from the training problems")
    word_noise: bool = Field(True, description="mask and delete words at random in training")
    lexicon: bool = Field(True, description="let each word vote on its clause's role, beside the BiLSTM")
    hints: bool = Field(True, description="tell the network which words of a clause the question names")
    people: bool = Field(True, description="work out whom pronouns mean, and which way a transfer goes")
    readers: int = Field(3, description="how many networks are trained and averaged", ge=1, le=32)
    ignore_weight: float = Field(
        0.01, description="the weight, in an answer, of each quantity that it sets aside; 1 makes that free", ge=0, le=1
    )
    out_of_turn: float = Field(
        0.005, description="the weight, in an answer, of each start told late or end told early", ge=0, le=0.25
    )
    beam: int = Field(
        1024, description="how many readings of a long story's updates are kept; 1024 is all of five", ge=1, le=65536
    )

    @model_validator(mode="before")
    @classmethod
    def _with_story_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        return _STORY_DEFAULTS | values if values.get("perception") == "story" else values

    @model_validator(mode="after")
    def _without_idle_flags(self) -> Self:
        changed = [name for name in _OF_CLAUSES if getattr(self, name) != type(self).model_fields[name].default]
        if self.perception == "story" and changed:
            written = flag(f"no_{changed[0]}" if getattr(self, changed[0]) is False else changed[0])
            raise ValueError(f"{written} belongs to --perception clauses; leave it out for --perception story")
        if self.perception == "clauses" and self.operations:
            raise ValueError("--operations needs --perception story; the clause reader only adds and subtracts")
        if self.perception == "clauses" and self.bfloat16:
            raise ValueError("--bfloat16 belongs to --perception story; leave it out for --perception clauses")
        return self

    @property
    def logic(self) -> dict[str, tuple[str, ...]]:
        if self.perception == "story":
            return {"story.scl": ("result",)} | ({"operations.scl": ("outcome",)} if self.operations else {})
        return {
            "word_problem.scl": ("answer",),
            "relevance.scl": ("relevant",),
            "people.scl": ("goes_by", "refers", "other_acts", "deals", "apart"),
            "transfers.scl": ("implied", "may_transfer", "suggests"),
        }
