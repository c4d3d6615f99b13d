from fractions import Fraction

import pytest

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.problems import fixed_point


def amounts(text):
    return [clause.amount for clause in read_story(text).quantities]


@pytest.mark.parametrize("case", [str, str.upper, str.title])
@pytest.mark.parametrize(
    ("written", "amount"),
    [
        ("1,200 stamps", "1200"),
        ("1\u202f200 stamps", "1200"),
        ("12 000 stamps", "12000"),
        ("1,00,000 rupees", "100000"),
        ("$4.50", "4.5"),
        ("$ 3", "3"),
        ("4$", "4"),
        ("4,50 euros", "4.5"),
        ("1.200,50 euros", "1200.5"),
        ("0,625 of a cake", "0.625"),
        ("0.625 of a cake", "0.625"),
        (".5 litres", "0.5"),
        ("50¢", "50"),
        ("2.50£", "2.5"),
        ("40₹", "40"),
        ("5kg of rice", "5"),
        ("\uff11\uff12 pens", "12"),
        ("\u0661\u0662 pens", "12"),
        ("5² pens", "25"),
        ("5 m² of lawn", "5"),
        ("3/4 of a pie", "3/4"),
        ("1 1/2 pies", "3/2"),
        ("3 10/12 pies", "23/6"),
        ("2½ pies", "5/2"),
        ("two and a half pies", "5/2"),
        ("half a pie", "1/2"),
        ("a third of a pie", "1/3"),
        ("two thirds of a pie", "2/3"),
        ("three quarters of a pie", "3/4"),
        ("three quarters in a jar", "3"),
        ("twenty-five pens", "25"),
        ("twenty one pens", "21"),
        ("two hundred and five pens", "205"),
        ("a hundred pens", "100"),
        ("one thousand, two hundred pens", "1200"),
        ("two point five litres", "2.5"),
        ("1.5 million bees", "1500000"),
        ("a dozen eggs", "12"),
        ("another dozen eggs", "12"),
        ("two dozen eggs", "24"),
        ("half a dozen eggs", "6"),
        ("a half dozen eggs", "6"),
        ("zero pens", "0"),
        ("7 mp3 files", "7"),
    ],
)
def test_a_quantity_is_read_as_people_write_it(written, amount, case):
    assert amounts(case(f"Ann has {written}. How many are there?")) == [Fraction(amount)]


@pytest.mark.parametrize(
    "written",
    ["a 3rd pen", "a third pen", "a twenty-first pen", "a bus at 3:30", "tea at 4 p.m", "a test on 1/2/2020", "pen #4"],
)
def test_other_numbers_are_no_quantities(written):
    assert amounts(f"Ann has {written}. How many are there?") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She ate one apple.", [1]),
        ("SHE LOST ONE.", [1]),
        ("She got one more.", [1]),
        ("One of them broke.", [1]),
        ("One flew away and two came.", [1, 2]),
        ("She gave the dog one bone.", [1]),
        ("She gave her sister one.", [1]),
        ("One day she lost 2.", [2]),
        ("One friend gave her 2.", [2]),
        ("She put 2 in one box.", [2]),
        ("She bought a new one.", []),
        ("Each one has a lid.", []),
        ("They left one by one.", []),
    ],
)
def test_one_is_a_quantity_only_where_it_counts(text, expected):
    assert amounts(text) == expected


def test_numbers_side_by_side_stay_apart():
    assert amounts("Ann had 3, 4 and 5. She found 2.how many has she") == [3, 4, 5, 2]
    assert amounts("They had two thousand and three thousand.") == [2000, 3000]
    assert amounts("She paid $ 5 $ 6 and 7 $.") == [5, 6, 7]


@pytest.mark.parametrize("label", ["1.", "12)", "(3)", "Q4:", "Problem 5."])
def test_the_number_of_an_exercise_is_no_quantity(label):
    assert amounts(f"{label} Ann has 7 pens.") == [7]


def test_decimals_add_up_exactly_in_fixed_point():
    assert sum(read_story("Ann has 0.1 and gets 0.2.").amounts) == fixed_point(0.3)
