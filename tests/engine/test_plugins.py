import pytest

import compgen_scl.engine as scallopy
from compgen_scl.engine import Context, ScallopError


@scallopy.foreign_attribute
def table(item: scallopy.AstNode, values, *, scale=1):
    [relation] = item.relation_decls()
    key, value = (binding.ty for binding in relation.arg_bindings)
    assert isinstance(item, scallopy.AstNode) and isinstance(key, scallopy.AstTypeNode)
    assert relation.arg_bindings[0].adornment.is_bound(), "the key must be bound"

    def look_up(position):
        yield (values[position] * scale,)

    return scallopy.foreign_predicate(look_up, name=relation.name.name, input_arg_types=[key], output_arg_types=[value])


def run(context, program):
    context.add_program(program)
    context.run()
    return context.relation("q")


class Tables(scallopy.Plugin):
    def load_into_ctx(self, ctx):
        ctx.register_foreign_attribute(table)


def with_plugins(words=()):
    registry, context = scallopy.PluginRegistry(load_stdlib=True), Context()
    registry.load_plugin(Tables())
    registry.configure({}, words)
    registry.load_into_ctx(context)
    return context


def test_an_attribute_turns_a_declaration_into_foreign_code():
    program = "@table([4, 5, 6], scale=10)\ntype t(bound k: i32, v: i32)\nrel q(v) = t(2, v)"
    assert run(with_plugins(), program) == [(60,)]


def test_an_attribute_that_raises_is_reported_at_its_line():
    with pytest.raises(ScallopError, match=r"<program>:2:2: `@table` refuses this: the key must be bound"):
        with_plugins().add_program("\n@table([1])\ntype t(free k: i32, v: i32)")


@pytest.mark.parametrize(("words", "value"), [([], 3), (["--size", "8"], 8)])
def test_a_relation_can_come_from_the_command_line(words, value):
    program = '@cmd_arg("-s", long="--size", default=3)\ntype size(n: i32)\nrel q(n) = size(n)'
    assert run(with_plugins(words), program) == [(value,)]


def test_a_program_runs_python_only_once_the_plugin_is_loaded():
    program = '@py_eval\ntype $python(text: String) -> i32\nrel q($python("6 * 7"))'
    assert run(with_plugins(), program) == [(42,)]
    with pytest.raises(ScallopError, match="unknown attribute `py_eval`"):
        run(Context(), program)


def test_a_module_takes_an_attribute():
    program = "@table([4, 5, 6])\ntype t(bound k: i32, v: i32)\nrel q(v) = key(k) and t(k, v)"
    assert scallopy.Module(program=program, foreign_attributes=[table]).derive([("key", (1,))], "q") == ((5,),)


def test_a_plugin_may_be_written_as_upstreams_for_images_are():
    @scallopy.foreign_attribute
    def checked(item):
        found = item.relation_decl(0).arg_bindings[0].ty
        assert found.name().lower() == scallopy.Tensor.lower(), "expected " + scallopy.Tensor

    class Images(scallopy.Plugin):
        def load_into_context(self, ctx):
            ctx.register_foreign_attribute(checked)

    Images().load_into_ctx(context := Context())
    context.add_program("@checked type photo(Tensor)")
    with pytest.raises(ScallopError, match="expected Tensor"):
        context.add_program("@checked type name(String)")
