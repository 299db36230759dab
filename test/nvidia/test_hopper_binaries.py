"""What the passes' kernels look like once compiled: `ptxas`'s verdict, their sizes and their barriers."""

import re
import subprocess

import pytest
from examples.kernels import VARIANTS, Config, Gemm, compile_launch, compile_variant
from triton import knobs

import warpweave
from warpweave._compiler.nvidia.cubin import Cubin

MOST_SHARED = 227 * 1024


def decisions(compiled, name="warp-pipeline"):
    return [decision for decision in warpweave.report(compiled) if decision.pass_name == name]


@pytest.fixture
def ptxas_log(monkeypatch, capsys, empty_cache):
    """Compiles a variant, and gives the kernel and what `ptxas` said of it."""
    monkeypatch.setenv("TRITON_DUMP_PTXAS_LOG", "1")

    def compile_(*args, **options):
        compiled = compile_variant(*args, **options)
        log = capsys.readouterr().out
        assert "registers" in log
        return compiled, log

    return compile_


@pytest.mark.parametrize(
    "name", ["gemm_nt", "gemm_fp8", "gemm_bias", "gemm_descriptor", "attention", "attention_descriptor_causal"]
)
def test_rewritten_kernels_keep_their_mmas_asynchronous(name, ptxas_log, forced):
    compiled, log = ptxas_log(name, warpweave=True)
    assert decisions(compiled)
    assert all(decision.applied for decision in decisions(compiled))
    assert "serialized" not in log
    assert "setmaxnreg" not in log
    assert compiled.metadata.num_warps == VARIANTS[name].config.warps + 4
    assert compiled.metadata.shared <= MOST_SHARED


@pytest.mark.skipif(
    not warpweave._compat.versions.ptxas_serialises_unguarded_loops(), reason="this Triton's loops are not serialised"
)
@pytest.mark.parametrize(
    ("name", "options", "cure"),
    [("gemm_nt", {"maxnreg": 248}, "last wait moved"), ("attention_backward_causal", {}, "each iteration waits")],
)
def test_the_cliff_is_cured_in_loops_that_are_left_alone(name, options, cure, ptxas_log):
    assert "C7515" in ptxas_log(name, warpweave=False, **options)[1]
    compiled, log = ptxas_log(name, warpweave=True, warpweave_schedule="triton", **options)
    assert not any(decision.applied for decision in decisions(compiled))
    assert cure in decisions(compiled, "settle-dots")[0].reason
    assert "serialized" not in log


def test_a_declined_loop_is_named_with_its_reason():
    config = Config(64, 64, 32)
    compiled = compile_variant("gemm_nt", config, warpweave=True)
    (decision,) = decisions(compiled)
    assert not decision.applied
    assert re.search(r"to give [.\d]+ of Triton's speed, and needs 1.015; the tuning mode tries one", decision.reason)
    with open(decision.file) as source:
        assert source.readlines()[decision.line - 1].lstrip().startswith("for ")
    assert compiled.metadata.num_warps == config.warps


def test_an_fp8_operand_that_lies_by_rows_is_declined_for_that():
    problem = Gemm(1024, 1024, 1024, "fp8", "nn")
    compiled = compile_launch(problem.launch(problem.specs(), Config(128, 128, 128, warps=8)), warpweave=True)
    assert "only with K contiguous" in decisions(compiled)[0].reason


def test_forcing_has_its_own_cache_entries(monkeypatch):
    small = ("gemm_nt", Config(64, 64, 32))
    assert not decisions(compile_variant(*small, warpweave=True))[0].applied
    monkeypatch.setenv("WARPWEAVE_FORCE", "1")
    assert decisions(compile_variant(*small, warpweave=True))[0].applied


def loops_of(compiled, tmp_path):
    """The SASS of each innermost loop."""
    (tmp_path / "kernel.cubin").write_bytes(compiled.asm["cubin"])
    sass = subprocess.check_output([knobs.nvidia.nvdisasm.path, "-c", tmp_path / "kernel.cubin"], text=True)
    spans = [
        (sass.index(f"\n{jump[1]}:"), jump.start())
        for jump in re.finditer(r"@!?U?P\d\s+BRA[^;]*\((\.L\w+)\)", sass)
        if sass.index(f"\n{jump[1]}:") < jump.start()
    ]
    spans = [(start, end) for start, end in spans if "EXIT" not in sass[start:end]]
    return [sass[start:end] for start, end in spans if not any(start < a and b < end for a, b in spans)]


@pytest.mark.parametrize("name", ["gemm_nt", "attention"])
def test_the_loops_have_no_barrier_and_no_wide_multiplication(name, tmp_path, forced):
    loops = loops_of(compile_variant(name, warpweave=True), tmp_path)
    (consumer,) = [loop for loop in loops if "HGMMA" in loop]
    (producer,) = [loop for loop in loops if "LDGSTS" in loop]
    assert "LDGSTS" not in consumer
    assert "BAR.SYNC" not in consumer + producer
    # At most one for each operand's base, and so none for the copies.
    assert len(re.findall(r"IMAD\.(WIDE|HI)", consumer + producer)) <= 2


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("gemm_dual", None),
        ("attention_descriptor", None),
        ("gemm_accumulate", Config(64, 64, 32)),
    ],
)
def test_membar_leaves_stocks_machine_code_where_no_barrier_is_missing(name, config):
    stock, ours = (compile_variant(name, config, warpweave=passes) for passes in (False, ["membar"]))
    assert [decision.reason for decision in decisions(ours, "membar")] == ["Triton's own barriers are enough"]
    assert Cubin(ours.kernel, ours.name).code == Cubin(stock.kernel, stock.name).code
