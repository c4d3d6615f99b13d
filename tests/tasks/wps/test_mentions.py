import pytest

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.clause_reader.networks.mentions import Mentions


def things(text):
    story = read_story(text)
    return [set(Mentions(story).things(clause).values()) for clause in story.clauses]


def test_a_noun_is_the_asked_thing_unless_it_has_another_modifier():
    red, blue, plain, asked = things("I have 5 red pens and 4 blue pens. I buy 1 pen. How many red pens do I have?")
    assert asked <= red and asked <= plain
    assert asked and asked.isdisjoint(blue)


def test_a_title_tells_two_people_of_one_name_apart():
    his, hers, asked = things("Mr. Gray has 5. Mrs. Gray has 4. How many does Mr. Gray have?")
    assert his == asked and asked.isdisjoint(hers)


@pytest.mark.parametrize("when", ["A little later", "A week earlier"])
def test_a_stretch_of_time_is_no_container(when):
    assert things(f"There are 9 hens. {when} 2 hens left. How many hens are there?")[1] == {"hen", "left"}
