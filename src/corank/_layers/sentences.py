"""Where the representation changes most, and which layers have collapsed."""

import math
from typing import NamedTuple

from corank._core.pickling import stored
from corank._core.text import count, first_few, nearest, percent, visible

SIMILARITIES = ("neighbours", "cka", "imbalance")
MEASURES = ("dimension", "hubness", "anisotropy", "effective_rank")

_ERRORS = 2.0  # by which a step must keep more neighbours than the largest change does
_ALIKE = 0.02  # and by this share of them
_HARDLY = 0.95  # of the neighbours, kept by every step
_ONE_WAY = 0.999  # a mean cosine. Healthy layers of language models reach 0.99.
# A layer uses few directions if its effective rank is below this share of both its own width and,
# unless it is about one, the effective rank of the others.
_FEW_OF_ITS_OWN = 0.1
_FEW_OF_THE_OTHERS = 0.2
_ONE_DIRECTION = 1.5


@stored
class Layer(NamedTuple):
    name: str
    n_features: int
    dimension: float
    hubness: float
    anisotropy: float
    effective_rank: float  # 0 if all its rows are the same
    crowded: float  # the share of the rows that have K copies or more


@stored
class Step(NamedTuple):
    first: str
    second: str
    kept: float  # of the neighbours
    error: float  # the standard error of its lead over the step that keeps fewest


def collapses(layers: list[Layer], n_points: int) -> dict[str, str]:
    """For each layer that has collapsed, a clause that says how."""
    found = {}
    most = max(layers, key=lambda layer: layer.effective_rank)
    for layer in layers:
        rank = layer.effective_rank
        is_narrow = rank < _FEW_OF_ITS_OWN * min(layer.n_features, n_points - 1)
        if rank == 0:
            found[layer.name] = "all vectors are the same"
        elif layer.anisotropy > _ONE_WAY:
            found[layer.name] = f"all vectors point one way, with a mean cosine over {_ONE_WAY}"
        elif is_narrow and rank < max(_FEW_OF_THE_OTHERS * most.effective_rank, _ONE_DIRECTION):
            found[layer.name] = f"the effective rank is {rank:.1f} of {layer.n_features:,} columns"
            if most.effective_rank * _FEW_OF_THE_OTHERS > rank:
                found[layer.name] += f", where {visible(most.name)} has {most.effective_rank:.1f}"
        elif layer.crowded > 1 / 2:
            found[layer.name] = f"{percent(layer.crowded)} of the vectors are copies of a few"
    return found


def verdict(layers: list[Layer], steps: list[Step], k: int, n_points: int) -> str:
    by_cause: dict[str, list[str]] = {}
    for name, how in collapses(layers, n_points).items():
        by_cause.setdefault(how, []).append(visible(name))
    if len(layers) == 1:
        if by_cause:
            return f"These vectors have collapsed: {next(iter(by_cause))}."
        return _of_one(layers[0])
    said = [_of_change(steps, k, n_points)] if steps else []
    for how, names in list(by_cause.items())[:3]:
        said.append(f"{first_few(names)} {'have' if names[1:] else 'has'} collapsed: {how}.")
    if further := [name for names in list(by_cause.values())[3:] for name in names]:
        said.append(f"So {'have' if further[1:] else 'has'} {first_few(further)}.")
    return " ".join(said)


def _of_one(layer: Layer) -> str:
    parts = [
        f"an effective rank of {layer.effective_rank:.1f} in {count(layer.n_features, 'column')}"
    ]
    if not math.isnan(layer.dimension):
        parts.insert(0, f"about {count(max(round(layer.dimension), 1), 'dimension')} nearby")
    return (
        f"These vectors have {', and '.join(parts)}. Their mean cosine is {layer.anisotropy:.2f}, "
        f"and their hubness {layer.hubness:.2f}."
    )


def _of_change(steps: list[Step], k: int, n_points: int) -> str:
    largest, *others = steps
    shared = f"{percent(largest.kept)} of each row's {nearest(k)}"
    if not others:
        chance = percent(k / (n_points - 1))
        return f"{_pair(largest)} share {shared}, where chance gives {chance}."
    if largest.kept >= _HARDLY:
        return (
            f"The representation hardly changes: each layer shares at least {shared} with the next."
        )
    level = [x for x in others if x.kept - largest.kept <= max(_ERRORS * x.error, _ALIKE)]
    if len(level) == len(others):
        return f"The representation changes about equally at every step, which keeps {shared}."
    text = f"The representation changes most between {_pair(largest)}, which share {shared}."
    if level:
        text += f" It changes about as much between {', and between '.join(map(_pair, level[:2]))}"
        text += f", and at {count(len(level) - 2, 'further step')}." if level[2:] else "."
    rest = [percent(step.kept) for step in others if step not in level]
    span = rest[0] if rest[0] == rest[-1] else f"{rest[0]} to {rest[-1]}"
    return f"{text} {'The other steps keep' if rest[1:] else 'The other step keeps'} {span}."


def _pair(step: Step) -> str:
    return f"{visible(step.first)} and {visible(step.second)}"
