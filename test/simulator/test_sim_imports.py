"""The package's folders depend on each other one way, counting imports for types and those inside functions."""

import ast
import graphlib
import importlib.util
from collections import defaultdict
from pathlib import Path

import pytest

import warpweave

PACKAGE = Path(warpweave.__file__).parent


def imports():
    """Each module's name and that of something that it imports, as lists of their parts."""
    for path in PACKAGE.rglob("*.py"):
        module = list(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name("." * node.level + (node.module or ""), ".".join(module[:-1]))
                yield from ((module, [*source.split("."), alias.name]) for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((module, alias.name.split(".")) for alias in node.names)


@pytest.mark.spread
def test_no_folders_import_each_other():
    needs = defaultdict(set)
    for module, imported in imports():
        fork = next((at for at, (a, b) in enumerate(zip(module, imported, strict=False)) if a != b), 0)
        sides = module[: fork + 1], imported[: fork + 1]
        if fork and any(PACKAGE.parent.joinpath(*side).is_dir() for side in sides):
            needs[".".join(sides[0])].add(".".join(sides[1]))
    assert "warpweave._simulator.memory" in needs["warpweave._simulator.execution"]
    graphlib.TopologicalSorter(needs).prepare()  # Its error names the cycle.
