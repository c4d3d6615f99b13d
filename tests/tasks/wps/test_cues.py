import pytest
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.tasks.wps.story_reader.cues import Cue, cues_of
from compgen_scl.tasks.wps.story_reader.passage import read_passage


@pytest.mark.parametrize(
    ("text", "cue", "amounts"),
    [
        ("Bo has 4 more pens than Ann. Ann got 2 more. Cy has 3 fewer. How many?", Cue.GAP, [4, 3]),
        ("Bo is 4 years older than Ann, who is 9. How old is Bo?", Cue.GAP, [4]),
        ("Bo has 3 times as many as Ann, and swam 5 times. How many?", Cue.FACTOR, [3]),
        ("Ann has 3 packs of 8. She runs 2 miles a day. Each of her 5 cats purrs. How many?", Cue.DISTRIBUTES, [8, 2]),
        ("Ann has 3 boxes and 4 cats. A box holds 6 pens. How many?", Cue.COUNTS_UNITS, [3]),
        ("Ann has 7 pens. Bo has 4 pens. How many more has Ann than Bo?", Cue.STANDARD_OF_THE_QUESTION, [4]),
        ("Ann has $7 and 2 hats. How much money has she?", Cue.COUNTS_WHAT_IS_ASKED, [7]),
        ("Ann ran 2 laps on Monday and 5 laps on Friday. How many laps on Friday?", Cue.PASSED_OVER, [2]),
        (
            "Ann has 2 red pens and 5 blue pens in a tin. Bo has 4 pens. How many has Ann in the tin?",
            Cue.PASSED_OVER,
            [4],
        ),
    ],
)
def test_a_cue_is_found_by_the_form_of_the_words(text, cue, amounts):
    passage = read_passage(text)
    noticed = zip(passage.numbers, cues_of(passage).of_anchors, strict=False)
    assert [number.amount for number, cues in noticed if cue in cues] == amounts


@given(
    st.lists(st.sampled_from(["5", "$", "more", "than", "as", "times", "each", "of", "pens", "pen", ".", "how", "?"]))
)
def test_any_text_has_cues_for_each_number_and_for_its_question(words):
    passage = read_passage(" ".join(words))
    assert len(cues_of(passage).of_anchors) == len(passage.numbers) + 1
