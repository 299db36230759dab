"""The loop that compiles a schedule, inspects it and falls back."""

import pytest

from warpweave._compiler.search import Rejection, search


def tried(schedules, rejections):
    trials = search(schedules, str.upper, lambda schedule, _: rejections.get(schedule))
    return "".join(trial.result for trial in trials), trials[-1].rejection


def test_a_fallback_goes_ahead_of_the_other_schedules():
    assert tried("abc", {"a": Rejection("spills", "x"), "x": Rejection("spills")}) == ("AXB", None)


def test_the_last_trial_says_that_none_was_accepted():
    assert tried("ab", dict.fromkeys("ab", Rejection("spills"))) == ("AB", Rejection("spills"))


def test_fallbacks_cannot_go_round():
    with pytest.raises(RuntimeError, match="lead back to a"):
        tried("a", {"a": Rejection("spills", "b"), "b": Rejection("spills", "a")})
