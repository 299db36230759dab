"""warpweave's template and Inductor's under `torch.compile`, with no GPU. Each launch runs in the simulator."""

import functools
import multiprocessing

import pytest
from bench.harness.workers import Worker

torch = pytest.importorskip("torch")

from bench.inductor.cases import CASES  # noqa: E402
from support.inductor import flex, plans, products, simulated  # noqa: E402

# Beyond the four warps that Inductor asks for: a second partition, and the producer's warp group.
ADDED_WARPS = 8
# Other cases have all that these have. The GPU's tests run them too.
COVERED = {"bias, GELU", "residual", "bias, residual", "int8", "bmm, SiLU", "both by rows"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Calls a function in a process of its own, as the stand-in cannot be taken out again."""
    worker = Worker(multiprocessing.get_context("spawn"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        patch.delenv("TRITON_CACHE_DIR")
        patch.setenv("WARPWEAVE_FORCE", "1")
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield lambda *args, **options: worker.call(functools.partial(simulated.run, **options), *args)
    worker.close()


@pytest.mark.parametrize("name", [name for name in products.PRODUCTS if name not in COVERED])
def test_one_kernel_gives_eager_results(run, name):
    _, (*_, launch) = run(products.check_product, name, "cpu")
    assert launch["launcher"] == ("static" if products.PRODUCTS[name].static else "triton")
    assert launch["added"] == ADDED_WARPS


def test_dynamic_sizes(run):
    _, launches = run(products.check_dynamic_sizes, "cpu")
    assert [launch["added"] for launch in launches] == [ADDED_WARPS] * 8


@pytest.mark.parametrize("ours", [True, False])
def test_later_launches(run, ours):
    _, launches = run(products.check_cuda_graphs, "cpu", ours, (136, 136, 72))
    later = "fast" if hasattr(torch._inductor.config, "use_fast_triton_launcher") else "static"
    assert [launch["launcher"] for launch in launches] == ["static", later, later, later]


@pytest.mark.parametrize("name", [name for name in CASES if name not in ("bias", "residual")])  # parts of others
def test_binaries_at_full_size(run, name):
    found, _ = run(simulated.binary, name, processors=132, simulates=False)
    assert (found["serialized"], found["scratch"]) == (None, 0)
    assert found["spilled"] <= 64  # a few words, as the passes allow
    assert found["conversions"] == []
    assert (found["grid"], found["cluster"], found["stages"]) == ((132, 1, 1), ["2, 1, 1"], 4)
    # A lane has 8 elements of a strip, and 16 bytes of a whole piece. Either way, these lanes cover its 64 columns.
    is_8_bit = name.endswith("8")
    assert found["stores"] == ({"st.global.v2.b32", "st.global.v4.b32"} if is_8_bit else {"st.global.v4.b32"})
    assert found["lanes along a row"] == ({"8", "4"} if is_8_bit else {"8"})


def test_the_cpp_wrapper_is_told_of_the_producer(run):
    assert run(simulated.cpp_launch)[0] == (12, True)


def test_where_it_is_offered(run):
    counts, _ = run(simulated.offers)
    offered = {"mm": 4, "addmm": 4, "bmm": 4, "one row of tiles": 2, "dynamic rows": 4}
    assert counts == {**dict.fromkeys(simulated._situations(), 0), **offered}


@pytest.mark.parametrize("options", [{}, {"autotune_in_subproc": True}], ids=["here", "in a subprocess"])
def test_it_wins_if_it_is_fastest(run, options):
    timed, (launch,) = run(simulated.compete, options)
    assert options or set(timed) == {True, False}
    assert launch["added"] == ADDED_WARPS


@pytest.mark.parametrize("ours", [True, False], ids=["our template", "Inductor's template"])
def test_a_transformer_block(run, ours):
    options = products.only_ours(128, 1) if ours else {"test_configs.autotune_choice_name_regex": "triton_mm"}
    (compiled, eager), launches = run(products.block_errors, "cpu", options, (2, 72, 128))
    assert compiled < min(2 * eager, 0.02)
    # Each of two layers has one product forward, and two backward.
    assert sum(launch["added"] == (ADDED_WARPS if ours else 4) for launch in launches) == 6


@pytest.mark.parametrize(("name", "plan"), [("rows", "apart"), ("product", "descriptors")])
def test_a_launch_takes_a_plan(run, name, plan):
    found, launches = run(plans.taken, name, "cpu")
    assert set(found) == {plan} and launches[-1]["launcher"] == "triton"


def test_a_launch_that_refuses_its_plan_still_runs(run):
    found, launches = run(plans.taken, "rows", "cpu", 1, True)
    assert not found and len(launches) == 4


@pytest.mark.parametrize("name", [name for name in flex.VARIANTS if name != "causal"])  # as two others are
def test_flex_attention(run, name):
    error, launches = run(simulated.flex_error, name)
    assert error < 0.01
    forward, _ = [launch for launch in launches if launch["name"].startswith("triton_tem")]
    assert forward["added"] == 4
