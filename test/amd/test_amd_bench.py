"""The AMD benchmark's counts, and its timing with the simulator in place of a GPU."""

import pytest
from bench.amd import suite as bench
from support.harness import launches


def test_shuffles_are_the_instructions_that_only_move_loaded_data():
    code = [
        "global_load_dwordx2 v[2:3], v0, s[0:1]",
        "v_lshlrev_b32_e32 v0, 4, v0",  # an address
        "v_perm_b32 v4, v3, v2, s4",
        "v_and_b32_e32 v5, 0xff, v4",
        "v_add_f32_e32 v2, v2, v3",
        "v_mov_b32_e32 v6, v2",  # of a sum
        "ds_write_b8 v0, v5",
    ]
    assert bench.shuffles(code) == 3


def test_it_prints_both_sides_without_a_gpu(capsys):
    assert bench.main(["--target", "gfx942", "--only", "no conversion"]) == 0
    header, row = capsys.readouterr().out.splitlines()[-2:]
    assert " ".join(header.split()) == "gfx942 instructions matrix shuffles barriers VGPRs spills LDS applied"
    assert "> 32 " in row
    assert row.endswith("in-thread-swap")


def test_it_checks_the_results_before_it_reports_a_time(quickly, monkeypatch):
    (case,) = (case for case in bench.cases("gfx942", 256) if case.name == "gemm 128x128x64, auto_stage")
    monkeypatch.setattr(bench, "_ROUNDS", 1)
    with launches("gfx942"):
        assert len(bench.time_case(case, lambda array: array)) == 2
        launch = bench.Case.launch
        monkeypatch.setattr(bench.Case, "launch", lambda self, tensors, on: on or launch(self, tensors, on))
        with pytest.raises(ArithmeticError, match="results differ"):
            bench.time_case(case, lambda array: array)


@pytest.mark.parametrize("arguments", [["--only", "nothing such"], ["--size", "100"]])
def test_bad_arguments_are_refused(arguments, capsys):
    with pytest.raises(SystemExit):
        bench.main(arguments)
    assert arguments[1] in capsys.readouterr().err
