"""`warpweave opt`."""

import codecs
import os
import random
import re
from types import SimpleNamespace

import pytest
import triton

from warpweave import _C
from warpweave._compat import versions
from warpweave._demo import cases

ALL_PASSES = [f"--{name}" for name in reversed(_C.passes())]

SMALL = """\
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @twice(%arg0: i32) -> i32 {
    %0 = arith.addi %arg0, %arg0 : i32
    tt.return %0 : i32
  }
}
"""


@pytest.fixture
def opt(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *flags, name="in.mlir"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("opt", *flags, name)

    return run


@pytest.fixture(scope="module")
def linear_ttgir():
    return cases.linear().compile(on=False).asm["ttgir"]


def error_line(result):
    """The line that the error names, having checked that it is a clean error."""
    assert (result.returncode, result.stdout) == (1, "")
    assert "Traceback" not in result.stderr
    match = re.match(r"in\.mlir:(\d+)(:\d+)?: error: \S", result.stderr)
    assert match, result.stderr
    return int(match[1])


# TLX's passes take any function for a TLX kernel.
@pytest.mark.parametrize("flags", [(), ("--membar",), [flag for flag in ALL_PASSES if not flag.startswith("--tlx-")]])
def test_prints_what_no_pass_changes_as_it_was(flags, opt):
    result = opt(SMALL, *flags)
    assert (result.returncode, result.stdout, result.stderr) == (0, SMALL, "")


def test_reads_tritons_own_output(opt, linear_ttgir):
    assert 'kernels.py":' in opt(linear_ttgir, "--print-locations").stdout
    plain = opt(linear_ttgir).stdout
    assert "ttng.warp_group_dot " in plain
    assert "loc(" not in plain
    assert opt(plain).stdout == plain


def test_standard_input(python):
    result = python("-m", "warpweave", "opt", "-", "--split-input-file", stdin=f"{SMALL}// -----\nnonsense")
    assert result.stdout == SMALL + "// -----\n"
    assert result.stderr.startswith("<stdin>:8:1: error: ")


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_bom_and_other_line_ends(newline, opt):
    text = f"// é\n{SMALL}// -----\n{SMALL}".replace("\n", newline)
    assert opt(codecs.BOM_UTF8 + text.encode(), "--split-input-file").stdout == f"{SMALL}// -----\n{SMALL}"


def test_a_bad_piece_does_not_lose_the_others(opt):
    result = opt("// -----\n".join([SMALL, SMALL.replace("addi", "addz"), SMALL]), "--split-input-file")
    assert (result.returncode, result.stdout) == (1, f"{SMALL}// -----\n// -----\n{SMALL}")
    assert result.stderr.startswith("in.mlir:10:10: error: ")


def test_passes_run_in_order_with_their_options_and_report(opt, monkeypatch):
    def run(text, pipeline, minor):
        decision = {
            "pass_name": "membar",
            "applied": False,
            "reason": f"{pipeline}\non {minor}",
            "file": "k.py",
            "line": 3,
        }
        text = real(text, "membar", minor).text.replace("twice", "renamed")
        return SimpleNamespace(text=text, decisions=[decision], findings={}, uses_pipe=False)

    real = _C.run
    monkeypatch.setattr(_C, "run", run)
    monkeypatch.setattr(_C, "passes", lambda: {"membar": "", "warp-pipeline": ""})
    result = opt(SMALL, "--report", "--warp-pipeline=a=1 b=2", "--membar")
    comment = f"// membar: declined at k.py:3: warp-pipeline{{a=1 b=2}},membar on {versions.triton_minor()}\n"
    assert result.stdout == SMALL.replace("twice", "renamed") + comment


def test_report_of_a_real_pass(opt, linear_ttgir):
    comments = [line for line in opt(linear_ttgir, "--membar", "--report").stdout.splitlines() if line.startswith("//")]
    assert comments
    assert all(re.match(r"// membar: (applied|declined) at .*kernels\.py:\d+: \S", line) for line in comments)


def test_help_lists_the_passes(cli):
    usage = cli("opt", "--help").stdout
    assert all(f"--{name}" in usage for name in ("membar", "split-input-file", *_C.passes()))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--member", "unrecognized arguments: --member"),
        ("--membar=colour=red", "colour"),
        ("--membar=},warp-pipeline{", "NAME=VALUE pairs"),
    ],
)
def test_bad_flags(flag, message, opt):
    result = opt(SMALL, flag)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert message in result.stderr


@pytest.mark.parametrize(("path", "cause"), [("/no/such.mlir", "No such file or directory"), ("/", "Is a directory")])
def test_unreadable_file(path, cause, cli):
    assert cli("opt", path).stderr == f"warpweave opt: error: cannot read {path}: {cause}\n"


def test_an_unusual_file_name_is_shown_as_given(opt):
    assert opt("\nnonsense", name='é "1".mlir').stderr.startswith('é "1".mlir:2:1: error: ')


def test_not_utf8(opt):
    result = opt(b"// fine\n// caf\xe9\n" + SMALL.encode())
    assert error_line(result) == 2
    assert "not UTF-8 text (byte 0xe9)" in result.stderr


def test_a_verifier_error_points_into_the_file_not_at_the_python(opt):
    broken = SMALL.replace("addi %arg0, %arg0 : i32", 'addf %arg0, %arg0 : i32 loc("kernel.py":99:1)')
    assert error_line(opt(broken, "--membar")) == 3


def test_a_fault_in_a_location_is_found(opt):
    assert error_line(opt(SMALL.replace("%arg0 : i32", "%arg0 : i32 loc(#absent)"))) == 3


@pytest.mark.parametrize("opening", ["module {", '"a.b"() {x = [', '"a.b"() : () -> tuple<'])
def test_deep_nesting(opening, opt):
    result = opt("// [[ in a comment\n" + opening + opening[-1 if "(" in opening else 0 :] * 100_000)
    assert error_line(result) == 2
    assert "nested too deeply" in result.stderr


def test_brackets_in_strings_and_comments_are_not_nesting(opt):
    result = opt(f"// {'[' * 999}\n" + SMALL.replace("@twice", f'@"{"(" * 999}"'), "--membar")
    assert (result.returncode, result.stderr) == (0, "")


def test_recursion_with_no_brackets_is_traced_to_its_line(opt):
    result = opt(f"// one\n// two\n#map = affine_map<(d) -> ({'- ' * 1_000_000}d)>\n{SMALL}")
    assert error_line(result) == 3
    assert "stopped Triton's parser (SIGSEGV)" in result.stderr


def test_a_crash_in_a_pass_is_an_error(opt, monkeypatch):
    monkeypatch.setattr(_C, "run", lambda *_: os.abort())
    result = opt(SMALL, "--membar")
    assert error_line(result) == 1
    assert "membar stopped on SIGABRT" in result.stderr


def test_truncated_anywhere(opt, linear_ttgir):
    start = linear_ttgir.index("module")
    for end in random.Random(0).sample(range(start + 1, linear_ttgir.rindex("}")), 12):
        head = linear_ttgir[:end]
        assert 1 <= error_line(opt(head, "--membar")) <= head.count("\n") + 2


def test_damaged_anywhere(opt, linear_ttgir):
    """Either still IR, or a clean error."""
    generator = random.Random(0)
    words = re.split(r"(\w+)", opt(linear_ttgir).stdout)
    errors = 0
    for _ in range(20):
        damaged = list(words)
        damaged[generator.randrange(1, len(words), 2)] = generator.choice(["0", "3", "-1", "f32", "9" * 20, ""])
        result = opt("".join(damaged), *ALL_PASSES)
        errors += result.returncode != 0 and error_line(result) > 0
    assert errors >= 10


def test_untested_triton_warns_and_runs_no_pass(opt, monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.98.0")
    monkeypatch.setattr(_C, "run", None)
    with pytest.warns(RuntimeWarning, match="not tested with Triton 3.98.0"):
        assert opt(SMALL, "--membar").stdout == SMALL
