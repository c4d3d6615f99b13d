"""Foreign code that runs a network: its gradients, and that nothing of one step reaches the next."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import compgen_scl.engine as scallopy
from compgen_scl.engine import Context, FactBatch, Facts, Module, Sample, foreign_function, foreign_predicate

PROGRAM = """
    type pair(i32, i32)
    rel total(a + b) = pair(i, j) and digit(i, a) and digit(j, b)
"""
PAIRS = [[(0, 1)], [(1, 2)], [(0, 1)]]


class Classifier:
    """A table of logits, which counts its calls and watches what it has given."""

    def __init__(self, tag_type, dropout=0.0):
        torch.manual_seed(0)
        self.logits, self.calls, self.given = torch.randn(3, 2, requires_grad=True), 0, []

        @foreign_predicate(output_arg_types=[int], tag_type=tag_type)
        def digit(image: int):
            self.calls += 1
            for label, chance in enumerate(torch.dropout(self.logits[image], dropout, True).softmax(0)):
                self.given.append(weakref.ref(chance))
                yield (chance, image) if tag_type == scallopy.exclusive_diff_prob else chance, (label,)

        self.predicate = digit

    def module(self, program=PROGRAM, **options):
        options = {"output_mappings": {"total": [0, 2]}, "non_probabilistic": ["pair"], **options}
        return Module(program=program, foreign_predicates=[self.predicate], **options)

    def context(self, program=PROGRAM + "rel pair(0, 1)"):
        context = Context("auto")
        context.register_foreign_predicate(self.predicate)
        context.add_program(program)
        return context

    def totals(self):
        chances = self.logits.softmax(1)
        return torch.stack([chances[i] * chances[j] for [(i, j)] in PAIRS])

    def check_and_learn(self, found, expected):
        torch.testing.assert_close(found, expected)
        gradients = [torch.autograd.grad(each.log().sum(), self.logits)[0] for each in (found, expected)]
        torch.testing.assert_close(*gradients)
        self.logits.data += gradients[0]


@pytest.fixture(params=[scallopy.Tensor, float], ids=["declared", "undeclared"])
def classifier(request):
    return Classifier(request.param)


@pytest.fixture
def without_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("options", [{}, {"k": 3}, {"provenance": "diffaddmultprob"}, {"log_space": True}], ids=str)
def test_a_module_has_the_values_and_gradients_of_each_step(classifier, options):
    module = classifier.module(**options)
    for step in range(1, 4):
        found = module(pair=PAIRS)
        classifier.check_and_learn(found.exp() if "log_space" in options else found, classifier.totals())
        assert classifier.calls == 3 * step


def test_prepared_samples_and_evidence_are_not_served_stale(classifier):
    module, samples = classifier.module(), [Sample((("pair", pair),)) for [pair] in PAIRS]
    wanted = [[(0,), (2,)]] * 3
    module.prefetch(samples, "total", wanted)
    for _ in range(2):
        found = module.infer(FactBatch(samples, torch.zeros(0)), "total", wanted).probabilities
        classifier.check_and_learn(found, classifier.totals())
        assert module.given("total(0)", pair=PAIRS)[0, 1].item() == pytest.approx(classifier.totals()[0, 1].item())


def test_a_relation_that_no_input_touches_is_computed_anew(classifier):
    program = "type pair(i32, i32)\nrel label(a) = digit(0, a)\nrel total(2 * a) = label(a) and pair(_, _)"
    module = classifier.module(program)
    for _ in range(2):
        classifier.check_and_learn(module(pair=PAIRS[:1])[0], classifier.logits[0].softmax(0))


def test_each_run_of_a_context_is_a_step(classifier):
    context = classifier.context()
    for _ in range(2):
        context.run()
        found = torch.stack([tag for tag, _ in context.relation("total")])
        classifier.check_and_learn(found[[0, 2]], classifier.totals()[0])


def test_every_rule_and_every_question_of_a_step_sees_the_same_facts():
    classifier = Classifier(float, dropout=0.5)
    context = classifier.context("rel a() = digit(0, 1)\nrel b() = digit(0, 1)\nrel both() = a() and b()\nquery both")
    context.run()
    assert context.relation("both")[0][0].item() == pytest.approx(context.relation("a")[0][0].item())
    assert context.why("both()").tag == pytest.approx(context.relation("a")[0][0].item())
    assert context.likeliest_world("a()")["b"] == [()]
    assert context.relation("b", given="a()")[0][0].item() == pytest.approx(1)
    assert classifier.calls == 1


def test_a_predicate_may_make_its_facts_exclusive():
    classifier = Classifier(scallopy.exclusive_diff_prob)
    found = classifier.module(output_mappings={"total": [0, 1, 2]})(pair=PAIRS)
    classifier.check_and_learn(found[:, 1], 1 - classifier.totals().sum(1))
    assert "digit(1, 1)" in str(classifier.context().why("total(2)"))


def test_a_predicate_that_yields_nothing_at_first_is_asked_again():
    score = torch.tensor(0.2)

    @foreign_predicate
    def detected(image: int) -> Facts[float, tuple[()]]:
        if score > 0.5:
            yield score * 1, ()

    module = Module(program="rel q() = a(i) and detected(i)", foreign_predicates=[detected], output_mappings={"q": ()})
    assert module(a=[[(1.0, (0,))]]).item() == 0
    score.fill_(0.75)
    assert module(a=[[(1.0, (0,))]]).item() == 0.75


def test_a_predicate_that_takes_its_tags_out_of_tensors_is_called_at_each_step():
    scores = torch.tensor([0.25])

    @foreign_predicate
    def detected(image: int) -> Facts[float, tuple[()]]:
        with torch.no_grad():
            yield scores[image].item(), ()

    module = Module(program="rel q() = a(i) and detected(i)", foreign_predicates=[detected], output_mappings={"q": ()})
    assert module(a=[[(1.0, (0,))]]).item() == 0.25
    scores.fill_(0.75)
    assert module(a=[[(1.0, (0,))]]).item() == 0.75
    assert torch.is_grad_enabled()


@pytest.mark.parametrize("finish", [int, torch.clone])
def test_a_function_whose_number_comes_from_a_tensor_is_called_at_each_step(finish):
    scores = torch.tensor([1.0, 0.0])

    @foreign_function
    def best(image: int) -> int:
        return finish(scores.argmax())

    module = Module(program="rel q($best(i)) = a(i)", foreign_functions=[best], output_relation="q")
    assert module(a=[[(1.0, (0,))]])[0] == [(0,)]
    scores[1] = 2
    assert module(a=[[(1.0, (0,))]])[0] == [(1,)]


def test_a_parser_that_yields_entities_is_called_once_a_step():
    weight, calls = torch.tensor(0.5, requires_grad=True), []

    @foreign_predicate
    def parsed(text: str) -> Facts[float, scallopy.Entity]:
        calls.append(text)
        yield weight * 1, "Number(7)"

    program = "type Tree = Number(i32)\nrel q(n) = text(s) and parsed(s, e) and case e is Number(n)"
    module = Module(program=program, foreign_predicates=[parsed], output_mappings={"q": 7})
    for value in (0.5, 0.25):
        weight.data.fill_(value)
        found = module(text=[[(0.5, ("seven",))]])
        assert (found.item(), torch.autograd.grad(found, weight)[0].item()) == (value / 2, 0.5)
    assert len(calls) == 2


def test_an_aggregate_that_ignores_tags_leaves_out_a_tensor_of_zero():
    @foreign_predicate
    def seen() -> Facts[scallopy.Tensor, int]:
        yield from zip(torch.tensor([0.0, 0.5, 1.0]), range(3), strict=True)

    context = Context("auto")
    context.register_foreign_predicate(seen)
    context.add_program("rel q = count!(i: seen(i))")
    context.run()
    assert context.relation("q") == [(1.0, (2,))]


def test_pure_code_is_still_called_once_beside_a_network_that_is_not_used():
    calls = []

    @foreign_predicate
    def prior(number: int) -> Facts[float, tuple[()]]:
        calls.append(number)
        yield 0.5, ()

    predicates = [prior, Classifier(scallopy.Tensor).predicate]
    module = Module(program="rel q() = a(i) and prior(i)", foreign_predicates=predicates, output_mappings={"q": ()})
    assert [module(a=[[(0.5, (3,))]]).item() for _ in range(3)] == [0.25] * 3
    assert calls == [3]


def test_threads_that_share_a_module_get_a_graph_each():
    classifier = Classifier(scallopy.Tensor)
    module = classifier.module()

    def gradient(_):
        return torch.autograd.grad(module(pair=PAIRS).sum(), classifier.logits)[0]

    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(gradient, range(9)):
            torch.testing.assert_close(found, torch.autograd.grad(classifier.totals().sum(), classifier.logits)[0])


@pytest.mark.parametrize("rule", ["", "rel total(a) = a := top<1>(a: digit(0, a))"], ids=["plain", "reads tags"])
def test_a_module_keeps_no_tag_once_its_result_is_dropped(classifier, rule, without_collector):
    module = classifier.module(PROGRAM + rule)
    for _ in range(2):
        module(pair=PAIRS).sum().backward()
        assert classifier.given and not any(reference() is not None for reference in classifier.given)


def test_a_context_keeps_no_tag_of_an_earlier_run(classifier, without_collector):
    context = classifier.context()
    context.run()
    context.relation("total")
    earlier = list(classifier.given)
    context.run()
    assert earlier and not any(reference() is not None for reference in earlier)


def test_a_module_keeps_neither_the_tensors_that_it_was_given_nor_those_that_it_computed(without_collector):
    program = "type image(Tensor)\nrel q(t * 2) = image(t) and soft_eq(t, t + 1)"
    module = Module(program=program, non_probabilistic=["image"], output_relation="q")
    image = torch.ones(4, requires_grad=True) * 2
    [(doubled,)], _ = module(image=[[(image,)]])
    module.infer(FactBatch([Sample((("image", (image,)),))], torch.zeros(0)), "q")
    references = weakref.ref(image), weakref.ref(doubled)
    del image, doubled, _
    assert [reference() for reference in references] == [None, None]


def test_a_tensor_that_is_changed_in_place_is_read_anew():
    embedding = torch.nn.Parameter(torch.tensor([1.0, 0.0]))
    module = Module(
        program="type word(Tensor), image(Tensor)\nrel q() = word(a) and image(b) and soft_eq(a, b)",
        non_probabilistic=["word", "image"],
        facts={"word": [(embedding,)]},
        output_mappings={"q": ()},
    )
    images = [[(torch.tensor([0.0, 1.0]),)]]
    assert module(image=images).item() == pytest.approx(0.5)
    embedding.data.copy_(torch.tensor([0.0, 3.0]))
    assert module(image=images).item() == pytest.approx(1)
