import pytest
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story, without_clauses
from compgen_scl.tasks.wps.language.asking import has_question


def clauses(text):
    return " | ".join(" ".join(word.text for word in clause.words) for clause in read_story(text).clauses)


@pytest.mark.parametrize(
    "text",
    [
        "Mr. Lee had 5 pens. Zoe's dog ate 2. How many are left?",
        "mr. lee had 5 pens. zoe's dog ate 2. how many are left?",
        "MR. LEE HAD FIVE PENS. ZOE'S DOG ATE TWO. HOW MANY ARE LEFT?",
        "Mr. Lee Had 5 Pens. Zoe's Dog Ate 2. How Many Are Left?",
        "Mr Lee had 5 pens Zoe's dog ate 2 How many are left",
        "mr lee had 5 pens zoe's dog ate 2 how many are left",
        "Mr.Lee had 5 pens.Zoe's dog ate 2.how many are left",
        "Mr. Lee had 5\npens\nZoe's dog\r\nate 2\r\nHow many are left?",
        "\u201cMr. Lée had 5 pens.\u201d Zoe\u0308\u2019s dog ate 2. How many are left?",
        "  Mr. Lee had\u00a05 pens.  Zoe's dog ate 2!  How many are left ?  ",
        "Mr. Lee had 5\u200b pens; Zoe's dog ate 2... How many are left??\x00",
        "<p>Mr. Lee had&nbsp;**5** pens.</p> \x1b[32mZoe&#39;s dog ate 2.\x1b[0m How many are left?",
        "How many are left? Mr. Lee had 5 pens. Zoe's dog ate 2.",
        "How many are left Mr. Lee had 5 pens Zoe's dog ate 2",
        "How many are left if Mr. Lee had 5 pens and Zoe's dog ate 2?",
    ],
)
def test_how_a_problem_is_typed_makes_no_difference(text):
    assert clauses(text) == "Mr. Lee had 5 pens | Zoe 's dog ate 2 | how many are left"
    assert read_story(text) == read_story("Mr. Lee had 5 pens. Zoe's dog ate 2. How many are left?")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann sold 3 cakes and 4 pies.", "Ann sold 3 cakes | Ann sold 4 pies"),
        ("Ann had 9, but then ate 2.", "Ann had 9 | Ann ate 2"),
        ("Ann won 8 lost 5 and gave away 2.", "Ann won 8 | Ann lost 5 | Ann gave away 2"),
        ("The old farmer had 9 and sold 2.", "the old farmer had 9 | the old farmer sold 2"),
        ("Ann had 9 and 2 were eaten.", "Ann had 9 | 2 were eaten"),
        ("Ann had 9 eggs and 2 broke.", "Ann had 9 eggs | 2 broke"),
        ("There were 9 birds and 2 flew away.", "there were 9 birds | 2 flew away"),
        ("He had 3 apps and 2 files left.", "he had 3 apps | he had 2 files left"),
        ("He had 9 guests and 2 guests left.", "he had 9 guests | 2 guests left"),
        ("He had 3 hats and 2 new ones.", "he had 3 hats | he had 2 new ones"),
        ("There were 9 tour guests and 2 came in.", "there were 9 tour guests | 2 came in"),
        ("Ann, who had 9, ate 2.", "Ann who had 9 | Ann ate 2"),
        ("Ann paid $4 and $2.", "Ann paid $ 4 | Ann paid $ 2"),
        ("He bought a bun for $2 and a pie for $3.", "he bought a bun for $ 2 | he bought a pie for $ 3"),
        ("He bought 9 buns for $3.", "he bought 9 buns | he bought for $ 3"),
        ("He bought a hat and 3 pens.", "he bought 3 pens"),
        ("Ann gave Bo 3 and Cy 2.", "Ann gave Bo 3 | Ann gave Cy 2"),
        ("Ann and Bo have 3.", "Ann and Bo have 3"),
        ("She lost some and now has 4.", "she now has 4"),
        ("After deleting some apps and files he had 5.", "he had 5"),
        ("After giving 3 to Bo he had 6.", "after he giving 3 to Bo | he had 6"),
        ("At first, Ann had 5.", "at first Ann had 5"),
        ("She had 5 before she went out.", "she had 5 before she went out"),
        ("Then 9 came in.", "9 came in"),
        ("3 guests paid and left and 5 came.", "3 guests paid and left | 5 came"),
        ("Ann cut 3 roses and put them in a vase.", "Ann cut 3 roses and put them in a vase"),
        ("Ann ate 3 and left.", "Ann ate 3"),
    ],
)
def test_each_quantity_gets_a_clause_that_can_stand_alone(text, expected):
    assert clauses(f"{text} How many?") == f"{expected} | how many"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("If he gets 2, how many has he?", "he gets 2 | how many has he"),
        ("If he gets 2 How many has he?", "he gets 2 | how many has he"),
        ("How many must she earn to have 53?", "to have 53 | how many must she earn"),
        ("He has 5. Find the number left.", "he has 5 | find the number left"),
        ("He has 5. In all, what is left? Explain how you know.", "he has 5 | in all what is left"),
        ("He lost 2. He now has how many?", "he lost 2 | he now has how many"),
        ("He has 5 pears. How many of the 5 pears are left?", "he has 5 pears | how many of the pears are left"),
        ("He ate 2. How many of his 5 pears are left?", "his 5 pears | he ate 2 | how many of his pears are left"),
        ("He has $5. He spends $2 of the $5. What is left?", "he has $ 5 | he spends $ 2 of the | what is left"),
    ],
)
def test_the_question_is_found_and_holds_no_quantity(text, expected):
    assert clauses(text) == expected
    assert read_story(text).has_question
    assert has_question(text)


@pytest.mark.parametrize("text", ["", "?", "Ann has 5 pens. She is glad.", "Ann has 5. She spent what she found."])
def test_a_text_that_asks_nothing_has_no_question(text):
    assert not read_story(text).has_question
    assert not has_question(text)


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("It was -5 and rose by 8.", [-5, 8]),
        ("It was \u22122.5 degrees.", [-2.5]),
        ("He had -$20, or $-20.", [-20, -20]),
        ("It is minus five, or negative 5.", [-5, -5]),
        ("He had 9 minus 5, 9 -5, 9 - 5 or 9-5.", [9, 5] * 4),
    ],
)
def test_a_minus_sign_belongs_to_the_quantity_that_it_alone_stands_before(text, amounts):
    assert [clause.amount for clause in read_story(text).quantities] == amounts


def test_a_clause_is_the_same_however_many_others_there_are():
    short = read_story("Ann had 9 pens. She lost 2. How many pens has Ann?")
    long = read_story("Ann had 9 pens. Bo gave her 4 and Cy took 1. She lost 2. How many pens has Ann?")
    assert short.clauses[-2:] == long.clauses[-2:]
    assert len(long.quantities) == 4


def test_without_clauses_each_quantity_sees_the_whole_problem():
    story = without_clauses(read_story("Ann had 9. She lost 2. How many?"))
    assert [len(clause.words) for clause in story.clauses] == [8, 8, 8]
    assert [clause.amount for clause in story.quantities] == [9, 2]


PIECES = [
    *("5", "1,200", "½", "one", "a", "dozen", "thousand", "$", "Ann", "Mr.", "she", "there", "pens", "é", "'s", "had"),
    *("and", "then", "so", "that", "if", "after", "before", "of the", "to", "leaving", "now", "how", "How many"),
    *("find the", ",", ".", "?", "\n"),
]


@pytest.mark.slow
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map(" ".join))
def test_any_text_gives_one_clause_for_each_quantity(text):
    story = read_story(text)
    assert [clause.amount for clause in story.quantities] == [w.amount for w in story.words if w.amount is not None]
    assert all(clause.anchor < len(clause.words) for clause in story.clauses)
    assert all(word.amount is None for word in story.question.words)
