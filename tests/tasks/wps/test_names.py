import pytest

from compgen_scl.tasks.wps.clause_reader.grammar.text import read_sentences


def names(text):
    return " ".join(word.text for sentence in read_sentences(text) for word in sentence if word.is_name)


@pytest.mark.parametrize("case", [str, str.lower, str.upper, str.title])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann has 5 pens. Bo takes 2. How many does Ann have?", "Ann Bo Ann"),
        ("Last week Fred had 5 pens and Jason had 2.", "Fred Jason"),
        ("She gave 3 pens to Bo. She got 2 from Cy.", "Bo Cy"),
        ("She gave Bo 3 pens.", "Bo"),
        ("There are 5 pens in Olivia's bag. Her friend Otto takes 2.", "Olivia Otto"),
        ("For the spring fair Nora made 30 scones.", "Nora"),
        ("While walking home, Max found 7 coins.", "Max"),
        ("After school Lena had 9 boxes to unpack.", "Lena"),
        ("5 figs were eaten by Bo. How many has Ann now?", "Bo Ann"),
        ("Mrs. Hilt has 5 pens.", "Hilt"),
        ("Will has 5 pens. He gives 2 to May. How many will May have?", "Will May May"),
        ("On Monday she took 3 Lego bricks to school.", ""),
        ("Yesterday 5 birds were in the park. Park workers fed 2.", ""),
        ("Building a shed, he uses 5 nails.", ""),
        ("In May he planted 5 trees. How many will remain?", ""),
    ],
)
def test_names_are_told_in_any_case(text, expected, case):
    assert names(case(text)) == expected


def test_a_name_with_a_capital_anywhere_has_one_everywhere():
    assert names("Paco had 5 figs. How many figs are left for paco?") == "Paco Paco"


def test_capitals_are_trusted_where_the_text_has_them():
    assert names("She has 5 pens from Frances and 3 to sell.") == "Frances"
