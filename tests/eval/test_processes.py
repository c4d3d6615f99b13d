import os
import time

import pytest

from eval.processes import attempt, in_fresh_process

pytestmark = pytest.mark.slow


def test_a_measurement_has_a_process_of_its_own():
    assert in_fresh_process(os.getpid) != os.getpid()


def test_a_measurement_that_fails_hangs_or_dies_gives_an_error():
    assert attempt(int, "x")["error"].startswith("ValueError: invalid literal")
    assert attempt(time.sleep, 600, timeout=0.1) == {"error": "over 0.1 s"}
    assert attempt(os._exit, 1) == {"error": "died"}
