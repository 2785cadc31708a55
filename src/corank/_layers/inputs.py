"""Several files, a dict or a stack of matrices -> one space for each layer, with matching rows."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from corank._core.arrays import detached
from corank._core.errors import InputError, without_repeats
from corank._core.spaces.metrics import MetricLike
from corank._core.spaces.spaces import Points, PointSpace, has_rows
from corank._core.text import count, quoted, visible
from corank._read.given import File, Given
from corank._read.opening import is_path, name_files
from corank._read.prepare import prepare
from corank._read.reading import format_of, read_source
from corank._read.source import Source, blaming, files_kept_open, npy_header
from corank._read.table import Table

MOST_LAYERS = 500
_ALONE = "the vectors"
_POOL = "If they are tokens, pool them, as by their mean."


def spaces_of(
    layers: Any, metric: MetricLike, match: str
) -> tuple[dict[str, PointSpace], list[str]]:
    """Return each layer's space by its name, and notes on what was guessed."""
    notes: list[str] = []
    with files_kept_open():
        named = _by_name(layers, notes)
        if not 1 <= len(named) <= MOST_LAYERS:
            raise InputError(
                f"There are {len(named):,} layers, but from 1 to {MOST_LAYERS} are taken."
            )
        tables = {name: _as_points(name, one, metric) for name, one in named.items()}
    first, *others = tables
    for name in others:
        _check_rows(tables, first, name, match)
    given = Given(
        data=tables[first],
        embeddings={name: tables[name] for name in others},
        match=match,
        noun="layer",
    )
    with without_repeats():  # the warnings are about what a map needs
        spaces = prepare(given).spaces
    if not all(map(has_rows, spaces)):
        raise InputError("Layers need vectors, and not distances.")
    return dict(zip(tables, filter(has_rows, spaces), strict=True)), notes


def _by_name(layers: Any, notes: list[str]) -> dict[str, Any]:
    if isinstance(layers, Mapping):
        named = {str(name): one for name, one in layers.items()}
        if len(named) < len(layers):
            raise InputError(f"Two layers have the same name, among {list(layers)!r}.")
        return named
    if is_path(layers) or isinstance(layers, File):
        layers = [layers]
    if not isinstance(layers, list | tuple):
        return (
            _of_stack(layers, notes) if len(getattr(layers, "shape", ())) > 2 else {_ALONE: layers}
        )
    if layers and all(is_path(one) or isinstance(one, File) for one in layers):
        files = [one if isinstance(one, File) else File(os.fsdecode(one)) for one in layers]
        files = _in_natural_order(files, notes)
        named = {}
        for name, file in zip(name_files([file.spec for file in files]), files, strict=True):
            within = _within(file, notes)
            prefix = f"{name}, " if len(files) > 1 else ""
            named |= {prefix + part: one for part, one in within.items()} or {name: file}
        return named
    if layers and np.ndim(_as_array(layers[0])) < 2 and not hasattr(layers[0], "shape"):
        return {_ALONE: layers}  # one matrix, as a list of rows
    return {f"layer {place}": one for place, one in enumerate(layers)}


def _in_natural_order(files: list[File], notes: list[str]) -> list[File]:
    """A shell's layer*.npy puts layer10 before layer2."""
    specs = [file.spec for file in files]
    stems = {re.sub(r"[0-9]+", "0", spec) for spec in specs}
    plain = [re.sub(r"\W", "", spec) for spec in specs]  # as most locales sort them
    if len(stems) > 1 or (specs != sorted(specs) and plain != sorted(plain)):
        return files
    ordered = sorted(files, key=lambda file: list(map(int, re.findall("[0-9]+", file.spec))))
    if [file.spec for file in ordered] != specs:
        notes.append("The files are taken in the order of their numbers, not of the alphabet.")
    return ordered


def _within(file: File, notes: list[str]) -> dict[str, Any]:
    """The layers of a NumPy file that holds several. Any other file has none."""
    found = _layers_in(file, notes)
    is_stack = any(not isinstance(one, File) for one in found.values())
    if is_stack and (file.overrides.columns or file.overrides.transpose):
        raise InputError(f"{file.spec} is a stack, whose columns cannot be chosen or transposed.")
    return found


def _layers_in(file: File, notes: list[str]) -> dict[str, Any]:
    source = Source(file.spec, file.overrides)
    with blaming(source):
        kind = format_of(source) if source.path.is_file() else None
        if kind == "npy":
            with source.open() as content:
                shape, dtype = npy_header(content)
                if len(shape) > 2 and not dtype.hasobject:
                    if source.is_plain_file:
                        return _of_stack(np.load(source.path, mmap_mode="r"), notes)
                    source.must_fit(np.prod(shape, dtype=float) * dtype.itemsize)
                    content.seek(0)
                    return _of_stack(np.load(content), notes)
        if kind != "npz" or not source.is_plain_file:
            return {}
        with source.archive() as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            headers = {name[:-4]: npy_header(archive.open(name)) for name in members}
        asked = [name for name in headers if source.part in (None, name)]
        tables = [x for x in asked if len(headers[x][0]) > 1 and headers[x][1].kind in "biuf"]
        floats = [name for name in tables if headers[name][1].kind == "f"]
        if floats and (others := [name for name in tables if name not in floats]):
            notes.append(f"Left out as whole numbers: {', '.join(map(quoted, others))}.")
            if len(floats) == 1 and len(headers[floats[0]][0]) == 2:
                return {floats[0]: replace(file, spec=f"{source.file}::{floats[0]}")}
            tables = floats
        if len(tables) == 1 and len((header := headers[tables[0]])[0]) > 2:
            source.must_fit(np.prod(header[0], dtype=float) * header[1].itemsize)
            return _of_stack(np.load(source.path)[tables[0]], notes)
    return {x: replace(file, spec=f"{source.file}::{x}") for x in tables if len(tables) > 1}


def _of_stack(stack: Any, notes: list[str]) -> dict[str, Any]:
    stack = _as_array(stack)
    if stack.ndim != 3:
        raise InputError(
            f"A stack has layers, rows and columns, not the shape {stack.shape}. {_POOL}"
        )
    if stack.shape[0] > stack.shape[1]:
        stack = stack.swapaxes(0, 1)
        notes.append(f"The stack's second axis is taken for its {count(len(stack), 'layer')}.")
    return {f"layer {place}": one for place, one in enumerate(stack)}


def _as_array(values: Any) -> Any:
    return detached(values).numpy() if hasattr(values, "detach") else values


def _as_points(name: str, layer: Any, metric: MetricLike) -> Points:
    """Wrap a layer, so that nothing takes it for distances or a map. A collapsed one could be."""
    if isinstance(layer, Points):
        return layer
    if is_path(layer):
        layer = File(os.fsdecode(layer))
    if isinstance(layer, File):
        caller = layer.caller
        layer = read_source(Source(layer.spec, replace(layer.overrides, distances=False)))
        if caller is not None:
            caller.say(repr(layer))
    layer = _as_array(layer)
    if len(shape := getattr(layer, "shape", ())) > 2:
        raise InputError(
            f"{quoted(name)} has the shape {shape}, but a layer has a row for each input. {_POOL}"
        )
    return Points(layer, metric=metric)


def _check_rows(layers: dict[str, Points], first: str, other: str, match: str) -> None:
    values = [layers[name].values for name in (first, other)]
    sizes = [np.shape(one.values if isinstance(one, Table) else one)[:1] for one in values]
    if sizes[0] != sizes[1] and all(sizes) and match != "common":
        raise InputError(
            f"{visible(first)} has {count(sizes[0][0], 'row')}, but {visible(other)} has "
            f"{sizes[1][0]:,}. Each layer needs a row for each of the same inputs."
        )
