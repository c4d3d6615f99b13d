import re
from dataclasses import fields
from pathlib import Path

import pytest

from compgen_scl.engine import Limits

ROOT = Path(__file__).parents[1]
LANGUAGE = (ROOT / "docs" / "language.md").read_text()


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", LANGUAGE, re.DOTALL), ids=lambda _: "example")
def test_an_example_of_the_api_gives_a_result(example):
    names = {}
    exec(example, names)
    if "totals" in names:
        assert names["totals"].shape == (32, 19)
    else:
        assert all(names["context"].relation(name) for name in names["context"].relations())


def test_the_stated_limits_are_the_real_ones():
    for limit in fields(Limits):
        assert f"| `{limit.name}` | {limit.default:,} |" in LANGUAGE
