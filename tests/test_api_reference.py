import re

import pytest

from compgen_scl.tasks import Task
from tools import api_reference
from tools.api_reference import MODULES, PAGE, ROOT

pytestmark = pytest.mark.slow


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == api_reference.page(), "run: python -m tools.api_reference"


def test_every_public_name_has_a_docstring():
    assert api_reference.undocumented() == []


class Bare(Task):
    def bare_method(self):
        pass


def test_a_missing_docstring_is_found_and_an_inherited_one_is_no_excuse(monkeypatch):
    monkeypatch.setattr(api_reference, "MODULES", [__name__])
    monkeypatch.setattr(api_reference, "PACKAGES", ("compgen_scl", __name__))
    monkeypatch.setitem(globals(), "__all__", ["Bare"])
    assert api_reference.undocumented() == [f"{__name__}.Bare", f"{__name__}.Bare.bare_method"]


def test_it_covers_every_module_that_the_manual_imports_from():
    pages = [ROOT / "README.md", ROOT / "data" / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.py")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    assert set(re.findall(r"(?m)^(?:from|import) (compgen_scl[\w.]*)", text)) <= set(MODULES)
