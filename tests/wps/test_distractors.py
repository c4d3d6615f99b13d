from random import Random

from compgen_scl.wps.clauses import read_story
from compgen_scl.wps.distractors import Distractors

STORIES = [
    read_story("Ann has 5 toy cars. She loses 2. How many toy cars does Ann have?"),
    read_story("Bo has 7 pears. How many pears does Bo have?"),
    read_story("There are 3 eggs in a jar. How many are in the jar?"),
    read_story("There are 4 figs in a box. How many are in the box?"),
]


def added(story):
    distractors = Distractors(STORIES, Random(0))
    clauses = set()
    for _ in range(60):
        quantities = distractors.add_to(story).quantities
        assert tuple(clause for clause in quantities if clause in story.quantities) == story.quantities
        for clause in set(quantities) - set(story.quantities):
            clauses.add(" ".join("N" if i == clause.anchor else word.text for i, word in enumerate(clause.words)))
    return clauses


def test_a_distractor_is_a_clause_of_the_story_about_another_person_or_noun():
    assert added(STORIES[0]) == {"Bo has N toy cars", "Ann has N pears", "Bo loses N"}


def test_a_distractor_may_be_about_another_place():
    assert added(STORIES[2]) == {"There are N eggs in a box"}


def test_no_distractor_is_made_where_the_question_could_not_rule_it_out():
    assert not added(read_story("Ann has 5 pears. She eats 2. How many are left?"))
    assert not added(read_story("How many had Ann, if she ate 2 and has 3?"))
