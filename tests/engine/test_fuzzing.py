import random
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compgen_scl.engine import Limits, ScallopError
from tests.engine.running import context_for

pytestmark = pytest.mark.filterwarnings("ignore::compgen_scl.engine.ScallopWarning")

TEXT = """
type e(from: i32, to: i32)
rel e = {0.5::(1, 2); 0.2::(2, 3)}
rel p(x, y) = e(x, y) or p(x, z) and e(z, y)
query p(1, _)

const N: u8 = 3, S = "a"
type C = R | G = 4
rel v = {(R, N), (G, 7)}
rel w(c, if n > N then $format("{}", n / 0) else S) = v(c, n)

type T = L(i32) | B(T, T)
const X = B(L(1), L(2))
type s(bound T, i32)
rel s(L(n), n)
rel s(t, a + b) = case t is B(l, r) and s(l, a) and s(r, b)
rel m(new L(n + 1)) = a(n) and n < 9
rel a = {7, 8}

rel a = {0.3::1, 0.4::2}
rel g = {1, 5}
rel c(k, n) = n := count(x: a(x) and x != 0 where k: g(k))
rel (0.5)::f(b) = b := forall(x: a(x) implies not g(x))
rel m = max[k](v: c(k, v))
rel {1/4::h(x); 1/n::h(x + 1)} = a(x) and (g(k) or x > 1) and n := count!(y: a(y) and y > 0)
rel w() = g(k) and not exists(v: c(k, v))

@demand("bf")
type f(i32, f64)
rel f(0, 1.5)
rel f(n, -x * 2.0) = f(n - 1, x), n > 0
rel {r(i, 'c'), t(x as String)} :- i in 0..=3, f(i, x), ~exists(y: f(1, y) and y > 9.0)

rel s("ab")
rel p::u(c, $substring(t, i)) = s(t) and string_chars(t, i, c) and p == 0.5 and soft_gt<usize>(i, 0)
rel j(x) = x := string_join<", ">[c](t: u(c, t))
rel o(i, t) = (i, t) := sort<desc>(t: u(_, t))

rel d = {(t"2024-01-31", d"1mo 2h")}
rel l(t + n * 2, t - (t - n / 3), $datetime_day(t)) = d(t, n) and n > d"1 day" and datetime_ymd(t, y, _, _)

type T = L(i32) | B(T, T)
rel r($parse_entity(s)) = s == "B(L(1), L(2))"
@goal
rel g() = r(B(L(n), _)) and $hash(n, "a") > 0
"""
PROGRAMS = TEXT.split("\n\n")
TOKEN = re.compile(r'"[^"]*"|\'.\'|\d+\.\d+|\w+|::|:=|:-|[=!<>]=|\.\.=?|\S')
WORDS = sorted({word for program in PROGRAMS for word in TOKEN.findall(program)})
WORDS += [
    "1e999",
    "9" * 45,
    "9" * 299,
    "9" * 309,
    "true",
    "'ab'",
    "()",
    "import",
    "sum",
    "avg",
    "%",
    "&&",
    "?",
    "char",
    "range",
]
PROVENANCES = [
    "unit",
    "proofs",
    "tropical",
    "addmultprob",
    "diffnandminprob",
    "topkproofs",
    "topbottomkclauses",
    "exact",
]
SMALL = Limits(rounds=50, tuples=500, steps=20_000, circuit=5_000, proofs=20_000)


def kind(word):
    if word[0].isdigit() or word[0] in "\"'" or word == "_" or (len(word) == 1 and word.isalpha()):
        return "value"
    return "word" if word[0].isalpha() else "bracket" if word in "(){}[],:" else "operator"


def mutated(rng):
    words = TOKEN.findall(rng.choice(PROGRAMS))
    for _ in range(rng.choice([1, 1, 2])):
        position, length = rng.randrange(len(words)), rng.randint(1, 6)
        alike = [word for word in rng.choice([words, WORDS]) if kind(word) == kind(words[position])]
        match rng.randrange(10):
            case 0:
                del words[position : position + length]
            case 1:
                words[position:position] = words[rng.randrange(len(words)) :][:length]
            case _:
                words[position] = rng.choice(alike)
    return " ".join(words)


def run_or_refuse(text, provenance):
    with suppress(ScallopError):
        context = context_for(text, provenance, limits=SMALL)
        context.run()
        return [context.proofs(relation) for relation in context.relations()[:1]]
    return None


def test_the_seed_programs_run():
    assert all(run_or_refuse(text, provenance) is not None for text in PROGRAMS for provenance in PROVENANCES)


@pytest.mark.slow
def test_a_mutated_program_gives_a_result_or_our_own_error():
    rng = random.Random(0)
    results = [run_or_refuse(mutated(rng), rng.choice(PROVENANCES)) for _ in range(1500)]
    assert 50 < sum(result is not None for result in results) < 1400


@pytest.mark.slow
@settings(max_examples=200)
@given(st.one_of(st.text(), st.lists(st.sampled_from(WORDS)).map(" ".join)))
def test_any_text_gives_a_result_or_an_error_that_points_into_it(text):
    try:
        context_for("rel " + text, limits=SMALL).run()
    except ScallopError as error:
        place = re.match(r"<program>:(\d+):\d+: .*\n +\1 \|.*\n +\| +\^+\n  \S", str(error), re.DOTALL)
        assert place and int(place[1]) <= text.count("\n") + 1
