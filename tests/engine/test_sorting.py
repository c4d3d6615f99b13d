import numpy as np
import pytest

from compgen_scl.engine.grounding.sorting import sorted_order


@pytest.mark.parametrize("largest", [(1, 5, 5), (5, 2**63, 5), (2**63, 5), (2**24, 2**24, 2**24), (5, 5.0, 5)])
def test_packed_keys_give_the_order_of_lexsort(largest):
    random = np.random.default_rng(0)
    keys = [random.integers(-int(most), int(most), 20_000).astype(type(most)) for most in largest]
    assert (sorted_order(keys) == np.lexsort(keys[::-1])).all()
