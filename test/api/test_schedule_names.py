"""A schedule's name joins parts."""

import pytest

from warpweave._compiler.schedules import Schedule, named


def test_parts_add_up():
    assert named("split-loops+producer-in-order") == Schedule(split_loops=True, loader="producer", defer=False)
    assert named("default").is_open and not named("split-loops").is_open


@pytest.mark.parametrize(
    ("name", "words"),
    [("triton+producer", "producer contradicts"), ("split-loops+", "several joined by"), (3, "not 3")],
)
def test_bad_names(name, words):
    with pytest.raises(ValueError, match=words):
        named(name)
