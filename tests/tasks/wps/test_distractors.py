import re
from random import Random

from compgen_scl.tasks.wps.clause_reader.distractors import Distractors
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story

LABEL = re.compile(r"\b(on|in|at) \w+ N$")
STORIES = [
    read_story("Ann has 5 toy cars. She loses 2. How many toy cars does Ann have?"),
    read_story("Bo has 7 pears. How many pears does Bo have?"),
    read_story("There are 3 eggs in a jar. How many are in the jar?"),
    read_story("There are 4 figs in a box. How many are in the box?"),
]


def shown(clause):
    return " ".join("N" if word.amount is not None else word.text for word in clause.words)


def added(story, labels=False):
    distractors = Distractors(STORIES, Random(0))
    clauses = set()
    for _ in range(100):
        quantities = distractors.add_to(story).quantities
        assert tuple(clause for clause in quantities if clause in story.quantities) == story.quantities
        clauses |= set(map(shown, set(quantities) - set(story.quantities)))
    return {clause for clause in clauses if bool(LABEL.search(clause)) == labels}


def test_a_distractor_is_a_clause_of_the_story_about_another_person_or_noun():
    assert added(STORIES[0]) == {"Bo has N toy cars", "Ann has N pears", "Bo loses N"}


def test_a_distractor_may_be_about_another_place():
    assert added(STORIES[2]) == {"there are N eggs in a box"}


def test_no_distractor_is_made_where_the_question_could_not_rule_it_out():
    assert not added(read_story("Ann has 5 pears. She eats 2. How many are left?"))
    assert not added(read_story("How many had Ann, if she ate 2 and has 3?"))


def test_a_distractor_may_be_a_number_that_labels_a_noun():
    labels = added(STORIES[2], labels=True)
    assert any("box N" in label for label in labels)
    assert not any("jar" in label for label in labels)


def test_a_distractor_may_be_another_kind_of_the_same_noun():
    distractors = Distractors([*STORIES, read_story("Cy has 2 red hats. How many has he?")], Random(0))
    stories = [distractors.add_to(STORIES[1]) for _ in range(100)]
    story = next(story for story in stories if "red" in shown(story.question))
    assert shown(story.question) == "how many red pears does Bo have"
    assert {shown(clause) for clause in story.quantities} == {"Bo has N red pears", "Bo has N toy pears"}
    assert [clause.amount for clause in story.quantities if "red" in shown(clause)] == [7]
