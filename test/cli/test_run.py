"""`warpweave run`, `WARPWEAVE` and the path file."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

import warpweave
from warpweave import _settings

RUN = ("-m", "warpweave", "run")

# Never names warpweave, except to read the result.
IN_FORCE = """
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend
print(getattr(make_backend(GPUTarget("cuda", 90, 32)).parse_options({}), "warpweave", "stock"), flush=True)
"""


def test_version(cli):
    assert cli("--version").stdout == f"warpweave {warpweave.__version__}\n"


def test_no_command_shows_the_usage(cli):
    result = cli()
    assert result.returncode == 2
    assert "usage: warpweave" in result.stderr


def test_script_and_its_children_have_the_passes_on(python, tmp_path):
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {IN_FORCE!r}], cwd='/', check=True)"
    (tmp_path / "script.py").write_text(IN_FORCE + child)
    result = python(*RUN, "script.py", WARPWEAVE="0")
    assert result.stdout.split() == ["warp-pipeline,membar;strict=0"] * 2, result.stderr


def test_tune(python):
    program = "import triton, warpweave as w; print(w._settings.current.tune, w._runtime.tuning._installed)"
    assert python(*RUN, "--tune", sys.executable, "-c", program).stdout == "True True\n"


def test_passes_strict_and_numerics(python, tmp_path):
    (tmp_path / "program.py").write_text(IN_FORCE)
    result = python(*RUN, "--passes", "membar", "--strict", "--numerics", "fast", "-m", "program")
    assert result.stdout == "membar;fast;strict=1\n", result.stderr


@pytest.mark.parametrize("program", [["show.py"], ["--", "show.py"], ["-m", "show"]])
def test_arguments_input_and_exit_status_pass_through(program, python, tmp_path):
    (tmp_path / "show.py").write_text("import sys; print(__name__, sys.argv[1:], input()); sys.exit(7)")
    arguments = ["--strict", "-m", "a b; $c", "--", "", "-h"]
    result = python(*RUN, *program, *arguments, stdin="typed\n")
    assert (result.returncode, result.stdout) == (7, f"__main__ {arguments} typed\n")


def test_any_command_runs_and_keeps_a_list_of_passes(python):
    result = python(*RUN, "sh", "-c", "echo $WARPWEAVE; kill -PIPE $$", WARPWEAVE="membar")
    assert (result.stdout, result.returncode) == ("membar\n", -signal.SIGPIPE)


def test_the_users_sitecustomize_still_runs(python, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("MARK = 'theirs'")
    (tmp_path / "show.py").write_text(
        "import sitecustomize, sys; print(sitecustomize.MARK, 'warpweave' in sys.modules)"
    )
    path = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    # Without `site`, the command cannot find its path file, and brings its own sitecustomize.
    forced = "import site, sys; site.getsitepackages = list; site.ENABLE_USER_SITE = False\n"
    result = python("-c", forced + "from warpweave._cli import main; main(['run', 'show.py'])", PYTHONPATH=path)
    assert result.stdout == "theirs True\n", result.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ([], {}, "name a script, a command or `-m MODULE` to run"),
        (["absent.py"], {}, "no such script or command: absent.py"),
        (["--passes", "member", "true"], {}, "unknown warpweave pass 'member'"),
        (["true"], {"WARPWEAVE": "2"}, "WARPWEAVE='2' is not 0, 1 or a comma-separated list of passes"),
    ],
)
def test_bad_input(arguments, variables, message, python):
    result = python(*RUN, *arguments, **variables)
    assert result.returncode == 1
    assert result.stderr.startswith(f"warpweave run: error: {message}")


@pytest.fixture
def with_path_file(python, tmp_path):
    """Runs code after the path file, as an installed package's is run at start-up."""
    (tmp_path / "warpweave.pth").write_bytes((Path(__file__).parents[2] / "python/warpweave.pth").read_bytes())
    return lambda code, **variables: python("-c", f"import site, sys; site.addsitedir('.')\n{code}", **variables)


@pytest.mark.parametrize(
    ("variables", "loaded"), [({}, False), ({"WARPWEAVE": "0"}, False), ({"WARPWEAVE": "1"}, True)]
)
def test_path_file_loads_only_when_asked_and_never_triton(variables, loaded, with_path_file):
    result = with_path_file("print(*(name in sys.modules for name in ('warpweave', 'triton', 'numpy')))", **variables)
    assert (result.stdout, result.stderr) == (f"{loaded} False False\n", "")


def test_environment_turns_the_passes_on_after_a_probe_for_triton(with_path_file):
    probe = "import importlib.util; importlib.util.find_spec('triton')\n"
    loader = "import triton; print(type(triton.__loader__).__name__, type(triton.__spec__.loader).__name__)"
    result = with_path_file(probe + IN_FORCE + loader, WARPWEAVE="membar")
    assert result.stdout.split() == ["membar;strict=0", "SourceFileLoader", "SourceFileLoader"], result.stderr


def test_code_overrides_the_environment(with_path_file):
    assert with_path_file("import warpweave; warpweave.disable()" + IN_FORCE, WARPWEAVE="1").stdout == "off\n"


def test_a_bad_value_stops_only_programs_that_use_triton(with_path_file):
    result = with_path_file("print('started'); import triton", WARPWEAVE="member")
    assert (result.returncode, result.stdout) == (1, "started\n")
    assert result.stderr.splitlines()[-1].startswith("ValueError: WARPWEAVE='member' is not 0, 1 or")


@pytest.mark.parametrize(
    ("value", "passes"),
    [
        *((value, _settings.PASSES) for value in ("1", "true", "ON", " yes ")),
        *((value, ()) for value in ("0", "", "False", "off")),
        ("membar, warp-pipeline,", ("membar", "warp-pipeline")),
    ],
)
def test_spellings(value, passes):
    assert _settings.from_environment({"WARPWEAVE": value}) == _settings.OFF._replace(passes=frozenset(passes))


def test_bad_numerics_value():
    with pytest.raises(ValueError, match="WARPWEAVE_NUMERICS takes 'exact' or 'fast', not '1'"):
        _settings.from_environment({"WARPWEAVE_NUMERICS": "1"})


def test_bad_strict_value():
    with pytest.raises(ValueError, match=re.escape("WARPWEAVE_STRICT='very' is not 0 or 1")):
        _settings.from_environment({"WARPWEAVE_STRICT": "very"})
