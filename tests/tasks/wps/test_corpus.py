import json
import re
from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise
from operator import itemgetter

import pytest

from compgen_scl._shipped import DATA
from compgen_scl.tasks.wps.language.numbers import amount_of, with_twice_as_a_number
from compgen_scl.tasks.wps.language.tokens import tokenise
from tests.tasks.wps import labels


def records_of(file):
    return [json.loads(line) for line in (DATA / file).read_text(encoding="utf-8").splitlines()]


RECORDS = records_of("bundled.jsonl")
UPDATES_BY_SPLIT = {"train": {1}, "dev": {1}, "dev_compositional": {2, 3}, "similar": {1}, "compositional": {2}}


def split(name):
    return [record for record in RECORDS if record["split"] == name]


def failing(holds):
    return [record["id"] for record in RECORDS if not holds(record)]


def skeleton(record):
    """The wording alone: a story retold with other names, things and numbers has the same skeleton."""
    named = {label[key] for label in [*record["quantities"], record["question"]] for key in ("container", "entity")}
    named |= {"He", "he", "She", "she"}
    return tuple("_" if word in named else word.lower() for word in labels.words(record["text"]))


def bigrams(record):
    return set(pairwise(labels.words(record["text"].lower())))


def test_records_are_versioned_and_numbered_within_their_split():
    assert {record["format"] for record in RECORDS} == {1}
    assert [record["id"] for record in RECORDS] == [
        f"{name}:{index}" for name in UPDATES_BY_SPLIT for index in range(len(split(name)))
    ]


def test_there_are_at_least_400_training_problems():
    assert len(split("train")) >= 400


def test_labels_reproduce_every_answer():
    assert failing(lambda record: labels.answer_from_labels(record) == labels.exact(record["answer"]) > 0) == []


def test_quantities_are_the_numerals_of_the_text_in_order():
    assert failing(labels.numerals_match_quantities) == []


def test_containers_and_entities_are_words_of_the_text():
    assert failing(lambda record: not labels.label_words_missing_from_text(record)) == []


def test_a_quantity_is_relevant_when_it_shares_the_container_and_entity_of_the_question():
    def agrees(record):
        asked = record["question"]["container"], record["question"]["entity"]
        return all(q["relevant"] == ((q["container"], q["entity"]) == asked) for q in record["quantities"])

    assert failing(agrees) == []


def test_the_stated_number_of_updates_follows_from_the_labels():
    assert failing(lambda record: labels.updates_from_labels(record) == record["updates"]) == []


@pytest.mark.parametrize(("name", "updates"), UPDATES_BY_SPLIT.items())
def test_only_the_compositional_splits_have_several_updates(name, updates):
    assert {record["updates"] for record in split(name)} == updates


@pytest.mark.parametrize("name", UPDATES_BY_SPLIT)
def test_every_split_mixes_unknowns_distractors_and_decimals(name):
    records = split(name)
    unknowns = Counter(record["unknown"] for record in records)
    distracted = sum(labels.relevant(record) != record["quantities"] for record in records)

    assert min(unknowns[kind] for kind in ("start", "change", "end")) >= 0.15 * len(records)
    assert 0.1 <= distracted / len(records) <= 0.2
    assert any(isinstance(record["answer"], float) for record in records)


def test_no_story_is_nearly_repeated_in_another_split():
    phrases = [(record, bigrams(record)) for record in RECORDS]
    alike = [
        (first["id"], second["id"])
        for (first, ours), (second, theirs) in combinations(phrases, 2)
        if first["split"] != second["split"] and len(ours & theirs) > 0.4 * len(ours | theirs)
    ]
    assert alike == []


def test_no_problem_is_another_with_new_names_and_numbers():
    skeletons = Counter(map(skeleton, RECORDS))
    assert failing(lambda record: skeletons[skeleton(record)] == 1) == []


def test_the_training_problems_draw_on_a_wide_vocabulary():
    train = split("train")

    assert len({word for record in train for word in skeleton(record)}) >= 600
    assert len({record["question"]["entity"] for record in train}) >= 150
    assert len({record["question"]["container"] for record in train}) >= 300


OPERATIONS = [*records_of("bundled_operations.jsonl"), *records_of("bundled_sums.jsonl")]


def test_each_equation_gives_its_answer_from_the_numbers_of_its_text():
    for record in filter(itemgetter("equation"), OPERATIONS):
        exact = labels.NUMERAL.sub(r"Fraction('\g<0>')", record["equation"])
        assert eval(exact, {"Fraction": Fraction}) == Fraction(str(record["answer"])), record["id"]
        told = set(map(amount_of, tokenise(with_twice_as_a_number(record["text"]))))
        assert set(map(Fraction, labels.NUMERAL.findall(record["equation"]))) <= told, record["id"]


def test_no_training_problem_takes_more_than_one_operation():
    equations = [record["equation"] for record in OPERATIONS if record["split"] == "train" and record["equation"]]
    operators = Counter("".join(re.findall(r"[-+*/]", equation)) for equation in equations)
    assert operators.keys() == set("+-*/")
    assert min(operators.values()) > 100


def test_no_problem_of_the_other_operations_is_nearly_repeated_in_another_split():
    others = [(record, bigrams(record)) for record in OPERATIONS + RECORDS]
    alike = [
        (first["id"], second["id"])
        for first, ours in others
        if "operations" in first["split"]
        for second, theirs in others
        if first["split"] != second["split"] and len(ours & theirs) > 0.45 * len(ours | theirs)
    ]
    assert alike == []
