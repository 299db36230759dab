"""`warpweave.report`."""

import inspect
import re
from types import SimpleNamespace

import pytest
from support import small_kernels
from support.small_kernels import GFX942, POINTER, compile_fill, compile_matmul, new_fill

import warpweave


def test_decisions_point_at_the_source_and_survive_the_disk_cache():
    decisions = list(warpweave.report(compile_matmul(warpweave=True)))
    lines, first = inspect.getsourcelines(small_kernels.matmul.fn)
    loop = first + next(at for at, line in enumerate(lines) if "for k in" in line)
    pipeline = next(decision for decision in decisions if decision.pass_name == "warp-pipeline")
    assert (pipeline.file, pipeline.line) == (small_kernels.__file__, loop)
    assert all(decision.reason and isinstance(decision.applied, bool) for decision in decisions)
    assert list(warpweave.report(compile_matmul(warpweave=True))) == decisions


def test_prints_as_a_table():
    compiled = compile_fill(warpweave=True)
    entries = [
        {"pass_name": "warp-pipeline", "applied": False, "reason": "too short", "file": "/a/b.py", "line": 7},
        {"pass_name": "membar", "applied": True, "reason": "removed 2 barriers", "file": "", "line": 0},
    ]
    compiled.metadata = SimpleNamespace(**{**compiled.metadata._asdict(), "warpweave_report": entries})
    report = warpweave.report(compiled)
    assert str(report).splitlines() == [
        "fill (cuda 90): compiled with warp-pipeline, membar",
        "pass           result    where   reason",
        "warp-pipeline  declined  b.py:7  too short",
        "membar         applied   -       removed 2 barriers",
    ]
    assert (len(report), report[0]) == (2, warpweave.Decision("warp-pipeline", False, "too short", "/a/b.py", 7))


def test_says_when_there_was_nothing_to_do(stub_driver):
    report = warpweave.report(new_fill()[(1,)](POINTER, 32, warpweave=["membar"]))
    assert str(report) == "fill (cuda 90): nothing for membar to work on"


def test_says_when_no_pass_ran():
    for compiled in compile_fill(warpweave=False), compile_fill(GFX942, warpweave=False):
        assert list(warpweave.report(compiled)) == []
        assert "compiled by stock Triton alone" in str(warpweave.report(compiled))


@pytest.mark.parametrize(
    ("value", "message"), [(None, "not NoneType"), ("a.ttgir", "not str"), (new_fill(), "launch it")]
)
def test_wrong_argument(value, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        warpweave.report(value)
