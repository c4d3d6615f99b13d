"""DeepProbLog, our peer for speed and an independent check of our logic. Its programs are `eval/programs/*.pl`."""

import warnings
from importlib import import_module

from compgen_scl.errors import InputError

try:
    # The package warns that its approximate engine, which cannot cache circuits, needs SWI-Prolog.
    with warnings.catch_warnings(action="ignore"):
        import_module("deepproblog.model")
except ImportError as error:
    raise InputError(f"deepproblog cannot be imported ({error}); run: pip install -e '.[deepproblog]'") from error
