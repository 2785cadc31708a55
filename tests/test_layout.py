"""The rules of docs/architecture.md that import-linter cannot state, and the examples of
docs/contributing.md."""

import ast
import json
import pickle
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from helpers import command

import corank
from corank._assess.findings.find import KINDS
from corank.cli import main

SOURCE = Path(corank.__file__).parent
CONTRIBUTING = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text("utf-8")


def imports_of(node):
    """Also those within functions, but not those that only name types."""
    if isinstance(node, ast.ImportFrom) and node.module.startswith("corank"):
        for one in node.names:
            name = f"{node.module}.{one.name}"
            is_module = SOURCE.parent.joinpath(*name.split(".")).with_suffix(".py").exists()
            yield name if is_module else node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_of(child)


def test_no_circle_of_imports():
    graph = {}
    for file in SOURCE.rglob("*.py"):
        name = ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts)
        name = name.removesuffix(".__init__")
        graph[name] = set(imports_of(ast.parse(file.read_text("utf-8")))) - {name}
    order = list(TopologicalSorter(graph).static_order())  # which raises at a circle
    assert order.index("corank._core.errors") < order.index("corank.cli")


@pytest.mark.parametrize("name", main.commands)
def test_help_has_groups_with_the_common_options_first(name):
    titles = re.findall(r"^(\w[\w ]*):$", command(f"{name} --help").stdout, re.MULTILINE)
    assert titles[0] in ("Common options", "Output")
    assert len(titles) > 1


def as_module(name, code, monkeypatch):
    module = ModuleType(name)
    monkeypatch.setitem(sys.modules, name, module)
    exec(code, vars(module))
    return module


def examples_under(title):
    section = CONTRIBUTING.split(f"## {title}\n")[1].split("\n## ")[0]
    return re.findall(r"```py\n(.*?)```", section, re.DOTALL)


def test_the_manuals_finding_reaches_every_view(monkeypatch, tmp_path, request):
    (code,) = examples_under("A finding")
    KINDS.append(as_module("corank._assess.findings.islets", code, monkeypatch).KIND)
    request.addfinalizer(KINDS.pop)
    X = np.random.default_rng(0).normal(size=(400, 3))
    X[:40, 0] += 30
    fresh = corank.assess(X, X[:, :2])
    fresh.save(tmp_path / "run.npz")
    for found in (fresh, corank.load(tmp_path / "run.npz")):
        assert "island 1 is small." in found.verdict
        assert found.structure.to_dict()["islets"] == [{"name": "island 1", "share": 0.1}]
    assert "island 1 is small." in pickle.loads(pickle.dumps(fresh.structure)).verdict
    page = fresh.report(tmp_path / "a.html").read_text("utf-8")
    assert "island 1 is small." in page
    assert "<bdi>islet</bdi>" in page


def test_the_manuals_command_runs(monkeypatch, in_empty_folder):
    of_command, of_run = examples_under("A command")
    as_module("corank._size", "__path__ = []", monkeypatch)
    run = as_module("corank._size.run", of_run, monkeypatch)
    added = as_module("corank._size.command", of_command, monkeypatch).size
    monkeypatch.setitem(main.commands, "size", added)
    np.save("x.npy", np.random.default_rng(0).normal(size=(25, 3)))
    assert json.loads(command("size x.npy --json").stdout)["n_points"] == 25
    assert "There are 25 points." in run.size("x.npy").report("a.html").read_text("utf-8")
