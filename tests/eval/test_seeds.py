import pytest

from eval.seeds import summarise


def test_seeds_are_summarised_by_their_mean_and_sample_deviation():
    summary = summarise([{"test": 0.5}, {"test": 0.9}, {"test": 0.7}])
    assert summary["test"] == pytest.approx({"mean": 0.7, "deviation": 0.2, "lowest": 0.5, "highest": 0.9})
