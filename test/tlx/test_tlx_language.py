"""Each part of the language gives the right values in the simulator, with no race and no deadlock."""

import pytest
from examples.tlx.__main__ import main
from support.tlx.cases import all_cases


@pytest.mark.parametrize("name", all_cases())
def test_case(name, run):
    all_cases()[name](run)


def test_the_examples_run_by_themselves(capsys):
    main()
    assert capsys.readouterr().out.count("right") == 2
