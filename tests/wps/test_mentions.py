import pytest

from compgen_scl.wps.clauses import read_story
from compgen_scl.wps.mentions import Actor, Mentions


def mentions(text):
    story = read_story(text)
    return story, Mentions(story, lambda word: word.is_name)


@pytest.mark.parametrize(
    ("sentence", "actor"),
    [
        ("Ann gave Bo 3.", Actor.PROTAGONIST),
        ("Later she gave 3 to Bo.", Actor.PROTAGONIST),
        ("Bo gave Ann 3.", Actor.ANOTHER),
        ("A friend gave Ann another 3.", Actor.ANOTHER),
        ("Ann's father took 3.", Actor.ANOTHER),
        ("Her father took 3.", Actor.ANOTHER),
        ("3 were eaten.", Actor.NOBODY),
    ],
)
def test_the_actor_is_judged_from_the_side_of_whom_the_question_asks_about(sentence, actor):
    story, found = mentions(f"Cy has 1 pen. Ann has 5 pens. {sentence} How many pens does Ann have?")
    assert found.actor(story.quantities[-1]) == actor


def test_a_noun_is_the_asked_thing_unless_it_has_another_modifier():
    story, found = mentions("I have 5 red pens and 4 blue pens. I buy 1 pen. How many red pens do I have?")
    red, blue, plain, asked = (set(found.things(clause).values()) for clause in story.clauses)
    assert asked <= red and asked <= plain
    assert asked and asked.isdisjoint(blue)
