from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.wps.clauses import read_story, without_clauses
from compgen_scl.wps.features import Vocabulary
from compgen_scl.wps.problems import fixed_point


def clauses(text):
    return [" ".join(word.text for word in clause.words) for clause in read_story(text).clauses]


@pytest.mark.parametrize(
    ("written", "amounts"),
    [
        ("1,200 stamps", ["1200"]),
        ("$4.50", ["4.5"]),
        ("$ 3", ["3"]),
        ("0.625 of a cake", ["0.625"]),
        (".5 litres", ["0.5"]),
        ("50¢", ["50"]),
        ("4€", ["4"]),
        ("2.50£", ["2.5"]),
        ("40₹", ["40"]),
        ("5kg of rice", ["5"]),
        ("3/4 of a pie", ["3/4"]),
        ("1 1/2 pies", ["3/2"]),
        ("2½ pies", ["5/2"]),
        ("twenty-five pens", ["25"]),
        ("two hundred and five pens", ["205"]),
        ("one more pen", ["1"]),
        ("7 mp3 files", ["7"]),
        ("a 3rd pen", []),
        ("a third pen", []),
        ("a bus at 3:30", []),
        ("1/0 pens", []),
        ("a lid on each one", []),
    ],
)
def test_quantities_are_read_as_people_write_them(written, amounts):
    story = read_story(f"Ann has {written}. How many are there?")
    assert [clause.amount for clause in story.quantities] == list(map(Fraction, amounts))


def test_decimals_add_up_exactly_in_fixed_point():
    assert sum(read_story("Ann has 0.1 and gets 0.2.").amounts) == fixed_point(0.3)


@pytest.mark.parametrize(
    "text",
    [
        "Mr. Lee had 5 pens. He lost 2. How many are left?",
        "Mr. Lee had 5 pens. He lost 2 How many are left?",
        "Mr. Lee had 5 pens.He lost 2.How many are left",
        "Mr. Lee had 5 pens\nHe lost 2\r\nHow many are left?",
        "  Mr. Lee had\u00a05 pens.  He lost 2!  How many are left ?  ",
        "Mr. Lee had 5\u200b pens. He lost 2. How many are left?\x00",
        "How many are left? Mr. Lee had 5 pens. He lost 2.",
        "Mr. Lee had 5 pens. He lost 2. How many are left? Explain how you know.",
    ],
)
def test_spacing_and_missing_stops_make_no_difference(text):
    assert clauses(text) == ["Mr. Lee had 5 pens", "He lost 2", "How many are left"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann sold 3 cakes and 4 pies. How many?", ["Ann sold 3 cakes", "Ann sold 4 pies", "How many"]),
        ("Ann had 9, but then ate 2. How many?", ["Ann had 9", "Ann ate 2", "How many"]),
        ("Ann had 9 and 2 were eaten. How many?", ["Ann had 9", "2 were eaten", "How many"]),
        ("Ann paid $4 and $2. How much?", ["Ann paid $ 4", "Ann paid $ 2", "How much"]),
        ("She lost some and now has 4. How many?", ["She now has 4", "How many"]),
        ("Then 9 came in. How many?", ["9 came in", "How many"]),
        ("If he gets 2, how many has he?", ["he gets 2", "how many has he"]),
        ("How many must she earn to have 53?", ["to have 53", "How many must she earn"]),
        ("He has 5. Find the number left.", ["He has 5", "Find the number left"]),
    ],
)
def test_each_quantity_gets_a_clause_that_can_stand_alone(text, expected):
    assert clauses(text) == expected


def test_a_clause_is_encoded_the_same_however_many_others_there_are():
    short = read_story("Ann had 9 pens. She lost 2. How many pens has Ann?")
    long = read_story("Ann had 9 pens. Bo gave her 4 and Cy took 1. She lost 2. How many pens has Ann?")
    vocabulary = Vocabulary.of([short])
    ours, theirs = (vocabulary.encode(story).clauses[-2] for story in (short, long))
    assert ours[:, :4].equal(theirs[:, :4])
    assert len(long.quantities) == 4


def test_without_clauses_each_quantity_sees_the_whole_problem():
    story = without_clauses(read_story("Ann had 9. She lost 2. How many?"))
    assert [len(clause.words) for clause in story.clauses] == [8, 8, 8]
    assert [clause.amount for clause in story.quantities] == [9, 2]


PIECES = ["5", "1,200", "$", "Ann", "she", "and", ",", ".", "?", "how", "How many", "pens", "if", "'s", "\n", "½", "é"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map(" ".join))
def test_any_text_gives_one_clause_for_each_quantity(text):
    story = read_story(text)
    assert [clause.amount for clause in story.quantities] == [w.amount for w in story.words if w.amount is not None]
    assert all(len(clause) for clause in Vocabulary({}).encode(story).clauses)
