from eval.by_tag import accuracy_by_tag


def test_accuracy_is_taken_over_the_scored_problems_that_have_each_tag():
    predictions = [{"split": "a", "id": str(i), "correct": i < 2} for i in range(4)]
    tags = [{"split": "a", "id": i, "odd": i % 2 == 1, "first": i == 0, "updates": 1} for i in range(6)]
    assert accuracy_by_tag(predictions, tags) == {"a: first": 1, "a: odd": 0.5}
