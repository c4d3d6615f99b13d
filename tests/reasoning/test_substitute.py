import pytest
import torch

from compgen_scl._shipped import program_path, shipped_programs
from compgen_scl.engine import FactBatch, Sample
from compgen_scl.errors import InputError
from compgen_scl.reasoning.bundle import bundle
from compgen_scl.reasoning.choice import Reasoning
from compgen_scl.reasoning.substitute import substitute

PICTURES = {"triangle_boxes.scl": ("positive", "deciding_pair")}
STORIES = {"word_problem.scl": ("answer",), "relevance.scl": ("relevant",)}


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine.scl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", shipped_programs())
def test_a_bundle_is_the_same_program_in_one_file(write, name):
    original = bundle(program_path(name))
    flat = write(original.text)
    Reasoning().load(flat)
    assert bundle(flat).program.types == original.program.types


def test_imports_are_found_beside_the_file_first_and_are_read_once(write):
    write('import "../mine.scl" rel own = {1} // no line break', "parts/boxes.scl")
    write('import "boxes.scl"', "parts/inner.scl")
    mine = write('import "parts/inner.scl" import "parts/boxes.scl" import "accumulator.scl" rel last(x) = own(x)')
    reasoner = Reasoning().load(write(bundle(mine).text, "flat/flat.scl"))
    assert list(reasoner.derive((), "last")) == [(1,)]
    assert {"step", "own"} <= bundle(mine).program.types.keys()
    assert "overlap" not in bundle(mine).program.types


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('import "absent.scl"', r"mine\.scl:1:8: there is no file"),
        ('import "part.scl"', r"part\.scl:2:7: nothing binds the variable `x`"),
        ('import /* why */ "boxes.scl"', "Move the comment"),
        ('@file("facts.csv") type edge(i32, i32)', "cannot use `@file`"),
        (f'import "{"x" * 5000}"', "cannot read"),
    ],
    ids=["absent", "inner", "comment", "csv", "long name"],
)
def test_a_fault_is_shown_in_the_file_that_has_it(write, text, message):
    write("\nrel a(x) = x > 1", "part.scl")
    with pytest.raises(InputError, match=message):
        substitute(write(text), PICTURES)


def test_every_relation_that_is_missing_or_misshapen_is_named(write):
    with pytest.raises(InputError) as refusal:
        substitute(write("type shape(usize, i32) rel positive() = shape(_, 1)"), PICTURES)
    assert str(refusal.value).splitlines()[1:-1] == [
        "  the relation `box` is missing; the task supplies it, so declare `type box(usize, i32, i32, i32, i32)`",
        "  the relation `shape` has the columns (usize, i32); make it `type shape(usize, String)`",
        "  the relation `deciding_pair` is missing; write rules for `deciding_pair(usize, usize)`, "
        "which the task reads",
    ]


@pytest.mark.parametrize("name", STORIES)
def test_a_file_replaces_the_program_that_it_resembles(write, name):
    assert substitute(write(f'import "{name}"', name), STORIES).replaces == program_path(name)


@pytest.mark.parametrize(
    "text",
    [
        program_path("relevance.scl").read_text().replace("mentions(", "names("),
        'import "relevance.scl"\nrel names(q, ENTITY, "thing") = mentions(q, ENTITY, _)',
        'import "relevance.scl"\nrel asked(ENTITY, "thing")',
    ],
    ids=["a copy", "an input", "an inner relation"],
)
def test_a_file_that_uses_a_former_name_is_told_the_new_one(write, text):
    with pytest.raises(InputError, match=r"of relevance\.scl is now called `(mentions|asked_word)`; rename it"):
        substitute(write(text), STORIES)


def test_a_relation_that_two_files_declare_alike_survives_bundling(write):
    mine = write('import "triangle_boxes.scl"\ntype shape(usize, String)')
    assert substitute(write(bundle(mine).text, "flat.scl"), PICTURES).replaces == program_path("triangle_boxes.scl")


def test_constants_in_another_order_are_refused(write):
    text = program_path("relevance.scl").read_text().replace("CONTAINER | ENTITY", "ENTITY | CONTAINER")
    with pytest.raises(InputError, match="`Aspect` has other members, or another order"):
        substitute(write(text), STORIES)


def test_only_the_replaced_program_changes(write):
    mine = write('import "triangle_boxes.scl" rel positive() = shape(_, "circle")')
    reasoning = Reasoning(substitute=substitute(mine, PICTURES))
    circle = (("shape", (0, "circle")),)
    assert reasoning.load(program_path("triangle_boxes.scl")).derive(circle, "positive")
    assert not reasoning.load(program_path("triangle_touches.scl")).derive(circle, "positive")


def test_a_reasoner_gives_the_best_proof_first(write):
    reasoner = Reasoning().load(write("type coin(i32) rel any() = coin(_)"))
    coins = FactBatch([Sample(uncertain=(("coin", (1,)), ("coin", (2,))))], torch.tensor([0.25, 0.5]))
    [proofs] = reasoner.explain(coins, "any", [()], k=2)
    assert [(proof.probability, *proof.facts) for proof in proofs[()]] == [
        (0.5, ("coin", (2,))),
        (0.25, ("coin", (1,))),
    ]
