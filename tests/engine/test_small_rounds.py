"""The kernel for small rounds gives just what Python's stages give."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.engine import Limits, Module
from compgen_scl.engine.grounding import stratum
from compgen_scl.engine.grounding.rounds.tape import RecordedRules
from tests.engine.running import context_for, refusal
from tests.engine.test_possible_worlds import evaluate, random_batch
from tests.engine.worlds import random_program

LINKS = "rel link(i, i + 1) = range<i32>(0, 700, i)\nrel 0.9::safe(i) = range<i32>(0, 800, i)\n"
CHAINS = {
    "arithmetic": "rel 0.5::q(0, 1)\nrel q(n + 1, (x * 7 + n) % 1000) = q(n, x) and n < 700",
    "two recursive atoms": "rel q = {0.5::(0, 1), (1, 1)}\nrel q(n + 1, (a + b) % 97) = q(n, a) and m == n - 1 and "
    "q(m, b) and n < 700",
    "an intermediate table": LINKS + "rel q(0)\nrel q(b) = q(a) and link(a, b) and safe(b)",
    "four factors": LINKS + "rel 0.9::step(a, a + d) = link(a, _) and range<i32>(1, 3, d)\nrel 0.5::q(0)\n"
    "rel q(b) = q(a) and safe(a) and step(a, b) and safe(b)",
    "negation": LINKS + "rel wall = {650, 0.5::90}\nrel no(620)\nrel q(0)\n"
    "rel q(b) = q(a) and link(a, b) and not wall(b) and not no(b)",
    "two relations": LINKS + "rel 0.5::q(0)\nrel odd(b) = q(a) and link(a, b)\nrel q(n + 1) = odd(n)",
    "one wide round": LINKS + "rel q(0, 0)\nrel q(b, x) = q(a, x) and link(a, b) and x == 0\n"
    "rel many(x) = range<i32>(1, 5000, x)\nrel q(-1, x) = q(300, 0) and many(x)",
    "a rule that needs Python": LINKS + "rel q(0)\nrel q(b) = q(a) and link(a, b) and a != 300\n"
    'rel q(a + $string_length("ab") as i32) = q(a) and a == 300',
}


def both_ways(work):
    """The results with the kernel from the first round and without it, and how many rules the kernel ran."""
    results, counts, run = [], [], RecordedRules.run
    for rounds in (0, 10**9):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(stratum, "_ROUNDS_BEFORE_THE_KERNEL", rounds)
            patch.setattr(RecordedRules, "run", lambda *given: counts.append(progress := run(*given)) or progress)
            results.append(work())
    return *results, sum(progress.rules_run for progress in counts)


@pytest.mark.parametrize("provenance", ["unit", "addmultprob"])
@pytest.mark.parametrize("limit", [None, 100])
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_gets_the_same_rows_and_tags(name, provenance, limit):
    def work():
        context = context_for(CHAINS[name], provenance)
        context.set_iter_limit(limit)
        context.run("q")
        return context.relation("q")

    ours, pythons, rules_run = both_ways(work)
    assert ours == pythons and rules_run > 20


@given(st.integers(0, 2**32), st.sampled_from(["difftopkproofs", "diffaddmultprob"]))
def test_random_programs_get_the_same_results_call_after_call(seed, provenance):
    def work():
        rng = random.Random(seed)
        program, _, derived = random_program(rng)
        module = Module(program=program, provenance=provenance, k=1, output_mappings=dict.fromkeys(derived))
        return [evaluate(module, *random_batch(rng, size)) for size in (3, 1, 2)]

    ours, pythons, _ = both_ways(work)
    assert ours == pythons


@pytest.mark.parametrize("limit", ["rounds", "steps", "tuples", "circuit"])
def test_a_limit_stops_an_endless_chain_with_the_same_error(limit):
    program = "rel 0.5::q(0)\nrel q(n + 1) = q(n)"
    ours, pythons, rules_run = both_ways(lambda: refusal(program, "addmultprob", limits=Limits(**{limit: 1000})))
    assert ours == pythons and f"Limits({limit}=N)" in ours and 900 < rules_run <= 1001


def test_an_overflow_is_still_an_error():
    ours, pythons, rules_run = both_ways(lambda: refusal("type q(i8)\nrel q(0)\nrel q(n + 1) = q(n)"))
    assert ours == pythons and "overflows i8" in ours and rules_run > 100
