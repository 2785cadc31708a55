"""Each public function documents the parameters that it has, what it returns, and an example."""

import inspect

import pytest
from numpydoc.docscrape import NumpyDocString

import corank

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (corank, corank.reduce, corank.plot, corank.datasets)
    for name in module.__all__
}
FUNCTIONS = [name for name, item in PUBLIC.items() if inspect.isfunction(item)]
MADE_BY_USERS = [
    name
    for name, item in PUBLIC.items()
    if hasattr(item, "fit") or item in (corank.Points, corank.Distances)
]


@pytest.mark.parametrize("name", FUNCTIONS + MADE_BY_USERS)
def test_parameters_are_those_of_the_signature(name):
    entries = NumpyDocString(inspect.getdoc(PUBLIC[name]))["Parameters"]
    documented = [part.strip("* ") for entry in entries for part in entry.name.split(",")]
    assert sorted(documented) == sorted(
        p for p in inspect.signature(PUBLIC[name]).parameters if p[0] != "_"
    )
    assert all(entry.desc for entry in entries)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_result_and_an_example_are_given(name):
    doc = NumpyDocString(inspect.getdoc(PUBLIC[name]))
    assert doc["Returns"]
    assert any(f"{name}(" in line for line in doc["Examples"])


def test_compare_has_the_options_of_assess():
    alone, several = (
        list(inspect.signature(f).parameters.values())[2:] for f in (corank.assess, corank.compare)
    )
    assert [(one.name, one.default) for one in alone] == [
        (one.name, one.default) for one in several
    ]
