import pickle

import pytest
import torch

import compgen_scl.engine as scallopy
from compgen_scl.engine import Facts, ScallopError, foreign_function, foreign_predicate
from tests.engine.running import context_for

T = scallopy.Generic(scallopy.Number)


@foreign_function
def total(first: T, second: T = None, *others: T) -> T:
    return first + (second or 0) + sum(others)


@foreign_predicate
def divisors(number: int) -> Facts[float, tuple[int, str]]:
    for divisor in range(2, number):
        if number % divisor == 0:
            yield 1 / divisor, (divisor, "even" if divisor % 2 == 0 else "odd")


def run(program, *foreign, provenance="unit"):
    context = context_for(program, provenance)
    for each in foreign:
        (context.register_foreign_function if hasattr(each, "result") else context.register_foreign_predicate)(each)
    context.run()
    return context.relation("q")


def test_a_function_may_be_generic_optional_and_variadic():
    assert run("rel q($total(1), $total(1.5, 2.0), $total(1, 2, 3, 4))", total) == [(1, 3.5, 10)]


def test_types_and_a_name_may_be_given_in_place_of_annotations():
    shout = foreign_function(name="shout", arg_types=[str], ret_type=scallopy.String)(lambda text: text.upper())
    assert run('rel q($shout("a"))', shout) == [("A",)]


def test_a_function_that_raises_drops_the_row_with_a_warning():
    @foreign_function
    def lookup(key: int) -> str:
        return {1: "one"}[key]

    with pytest.warns(UserWarning, match="`lookup` raised KeyError"):
        assert run("rel p = {1, 2}\nrel q($lookup(x)) = p(x)", lookup) == [("one",)]


def test_a_result_of_the_wrong_type_is_an_error():
    wrong = foreign_function(name="wrong", arg_types=[], ret_type=int)(lambda: "one")
    with pytest.raises(ScallopError, match="`wrong` gave 'one', which is not of type i32"):
        run("rel q($wrong())", wrong)


def test_a_missing_annotation_is_an_error():
    with pytest.raises(ScallopError, match="lacks a type annotation"):
        foreign_function(lambda value: value)


def test_a_predicate_yields_tagged_rows():
    program = 'rel p = {0.5::12}\nrel q(d) = p(n) and divisors(n, d, "even")'
    assert run(program, divisors) == [(2,), (4,), (6,)]
    assert run(program, divisors, provenance="topkproofs")[:2] == [
        (pytest.approx(0.25), (2,)),
        (pytest.approx(0.125), (4,)),
    ]


def test_a_predicate_with_no_tag_type_may_yield_bare_rows():
    @foreign_predicate
    def around(number: int) -> Facts[None, tuple[int, int]]:
        yield number - 1, number + 1
        yield None, (number, number)

    assert run("rel q(a, b) = around(5, a, b)", around) == [(4, 6), (5, 5)]


def test_a_module_with_foreign_code_can_be_pickled():
    context = context_for("type a(i32)\nrel q($total(x, 1)) = a(x)", "diffaddmultprob")
    context.register_foreign_function(total)
    context.set_input_mapping("a", range(2))
    module = pickle.loads(pickle.dumps(context.forward_function("q", [1, 2])))
    assert module(a=torch.tensor([[0.25, 0.75]])).tolist() == [[0.25, 0.75]]


def test_the_decorators_take_their_arguments_by_position():
    double = foreign_function("double", [int], None, None, int)(lambda number: 2 * number)
    odds = foreign_predicate("odds", None, [int], [], scallopy.prob)(lambda number: [(1 / number, ())])
    assert run("rel q() = odds($double(2))", double, odds, provenance="auto") == [(0.25, ())]


def test_a_parameter_that_is_annotated_int_or_float_takes_any_width():
    @foreign_function
    def scaled(count: int, factor: float) -> scallopy.f64:
        return count * factor

    assert run("type p(usize, f64)\nrel p(3, 0.1)\nrel q($scaled(n, x)) = p(n, x)", scaled) == [(3 * 0.1,)]


@pytest.mark.parametrize("family", [int, "Integer", scallopy.Integer])
def test_a_generic_type_takes_its_family_as_upstream_writes_it(family):
    own = scallopy.Generic(family)
    same = foreign_function("same", [own], ret_type=own)(lambda number: number)
    assert run("rel q($same(3))", same) == [(3,)]
    with pytest.raises(ScallopError, match="found a float"):
        run("rel q($same(0.5))", same)


def test_a_generic_result_that_no_parameter_settles_is_an_error():
    with pytest.raises(ScallopError, match="none of its parameters"):
        foreign_function(arg_types=[int], ret_type=T)(lambda number: number)
