import pytest

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.clause_reader.logic.name_endings import NameEndings
from compgen_scl.tasks.wps.clause_reader.logic.people import People
from compgen_scl.tasks.wps.clause_reader.logic.relations import Pronoun, Sign
from compgen_scl.tasks.wps.clause_reader.logic.transfers import verbs_of_giving
from compgen_scl.tasks.wps.settings import WpsSettings

PEOPLE = People(WpsSettings())
KNOWN = {"Tom": Pronoun.HE, "Ann": Pronoun.SHE}


def resolved(text, known=None):
    return PEOPLE.resolve(read_story(text), (known or {}).get)


def retold(text, known=None):
    return [" ".join(word.text for word in clause.words) for clause in resolved(text, known).story.clauses]


@pytest.mark.parametrize(
    ("sentence", "deals"),
    [
        ("Ann gave Bo 3.", False),
        ("Later she gave 3 to Bo.", False),
        ("Bo gave Ann 3.", True),
        ("Bo gave her 3.", True),
        ("Bo took 3 from Ann.", True),
        ("Bo bought 3 of Ann's pens.", True),
        ("A friend gave Ann another 3.", True),
        ("A friend gave 3 to her.", True),
        ("Her father gave her 3.", True),
        ("On Monday Ann gave Bo 3.", False),
        ("For her birthday she got 3.", False),
        ("For Easter she got 3 from her aunt.", False),
        ("With her savings Ann bought 3.", False),
        ("Her father took 3 of her pens.", False),
        ("Bo took 3 of them.", False),
        ("3 were eaten.", False),
    ],
)
def test_a_clause_may_be_a_transfer_if_another_acts_on_someone(sentence, deals):
    assert resolved(f"Ann has 5 pens. {sentence} How many pens does Ann have?").others == ({1} if deals else set())


@pytest.mark.parametrize(
    ("sentence", "sign"),
    [
        ("Ann got 3 from Bo.", Sign.GAIN),
        ("Ann sent Bo 3.", Sign.LOSS),
        ("Bo sent 3 to Ann.", Sign.TRANSFER),
        ("Ann sent 3.", None),
    ],
)
def test_who_acts_on_whom_suggests_a_sign_or_a_transfer(sentence, sign):
    assert resolved(f"Ann has 5 pens. {sentence} How many pens does Ann have?").signs.get(1) == sign


@pytest.mark.parametrize(
    ("sentence", "read"),
    [
        ("Bo sent 3 more.", "Bo sent Ann 3 more"),
        ("Her uncle sends $3.", "her uncle sends Ann $ 3"),
        ("Her uncle sent 3 to the shop.", None),
        ("Bo sent 3 away.", None),
        ("Bo ate 3.", None),
        ("Ann sent 3.", None),
        ("Bo has 4. Bo sent 3.", None),
    ],
)
def test_a_giver_with_no_recipient_gives_to_the_one_asked_about(sentence, read):
    taught = "Cy sent Di 2. Cy sends 1 to Di. Cy ate 2. Di ate 1. How many?"
    people = People(WpsSettings(), verbs_of_giving([read_story(taught)]))
    story = read_story(f"Ann has 5 pens. {sentence} How many pens does Ann have?")
    found = people.resolve(story, {}.get)
    clause = found.story.quantities[-1]
    assert (" ".join(word.text for word in clause.words) if clause != story.quantities[-1] else None) == read
    assert (clause.amount, bool(found.others)) == (3, read is not None)


def test_who_is_another_depends_on_who_is_asked_about():
    story = "Tom has 9 pens. Ann has 5 pens. Tom gave Ann 3. Ann gave Tom 1. How many pens does {} have?"
    assert [resolved(story.format(name)).others for name in ("Tom", "Ann")] == [{3}, {2}]


def test_a_question_may_ask_what_another_gave():
    assert resolved("Ann had 5 pens. Now she has 8. How many did Bo give her?").others == {2}


@pytest.mark.parametrize(
    ("text", "known", "clause", "expected"),
    [
        ("Tom has 5. Ann has 3. She ate 2. How many has Tom?", KNOWN, 2, "Ann ate 2"),
        ("Tom has 5. Ann has 3. He ate 2. How many has Ann?", KNOWN, 2, "Tom ate 2"),
        ("Jo has 5. Al has 3. She ate 2. How many has Jo?", None, 2, "Jo ate 2"),
        ("Jo has 5. He ate 1. Al has 3. She ate 2. How many has Jo?", None, 3, "Al ate 2"),
        ("Jo has 5. He ate 1. Al has 3. How many has Al?", None, 1, "Jo ate 1"),
        ("Jo has 5. Al has 3. He gave Al 2. How many has Al?", None, 2, "Jo gave Al 2"),
        ("Jo has 5. Al gave him 3. She gave him 2. How many has Jo?", None, 2, "Al gave Jo 2"),
        ("Jo has 5. His aunt has 3. She gave him 2. How many has Jo?", None, 2, "Stranger gave Jo 2"),
        ("Tom has 5. She ate 2. How many has Tom?", KNOWN, 1, "Tom ate 2"),
        ("Jo has 5. Al gave Jo 3. He ate 2. How many does he have?", None, 3, "how many does Jo have"),
        ("Tom has 5. Ann has 3. How many does she have?", KNOWN, 2, "how many does Ann have"),
        ("Jo has some figs. Al gave her 3. She has 8. How many had she?", None, 1, "Jo has 8"),
        ("A cook has 5. Al gave him 3. He ate 2. How many does he have?", None, 2, "he ate 2"),
        ("My dog had 5 bones. He dug up 2. How many does he have?", None, 1, "he dug up 2"),
    ],
)
def test_a_pronoun_is_replaced_by_the_name_that_it_means(text, known, clause, expected):
    assert retold(text, known)[clause] == expected


def test_a_longer_name_keeps_the_quantity_in_its_place():
    story = resolved("Mrs. Gray has 5 hens. She sold 2. How many has she?").story
    assert [clause.amount for clause in story.quantities] == [5, 2]


@pytest.mark.parametrize(
    ("text", "apart"),
    [
        ("Tom has 5. Ann ate 2. How many has Tom?", set()),
        ("Tom has 5. Ann has 3. Ann ate 2. How many has Tom?", {2}),
        ("Ann bought 3. Tom bought 5. How many has Tom?", {0}),
        ("There are 9 in a box. Ann took 2. Ann took 3. How many are in the box?", set()),
    ],
)
def test_another_person_has_an_account_of_their_own_only_on_evidence(text, apart):
    assert resolved(text).apart == apart


def test_stories_show_what_names_go_by():
    stories = ["Jo has 5. She ate 2. How many?", "Al has 5. Bo gave him 2. How many?", "Cy has 1. How many?"]
    assert PEOPLE.pronouns(map(read_story, stories)) == {"Jo": Pronoun.SHE, "Al": Pronoun.HE}


def test_a_new_name_suggests_the_pronoun_of_names_that_end_alike_if_they_agree():
    she, he = (dict.fromkeys(names.split(), p) for names, p in [("Ada Mia Eva Jean", 1), ("Ben Ian Don", 0)])
    endings = NameEndings(she | he)
    assert [endings.suggest(name) for name in ("Jean", "Zora", "Kevin", "Max")] == [1, 1, None, None]
