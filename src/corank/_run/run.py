"""One run: its passes over the rows, and all that is found beside them."""

from dataclasses import replace

import numpy as np

from corank._base.version import __version__
from corank._engine.rulers import Ruler, ruler_for
from corank._inputs.labels import Labels
from corank._inputs.prepare import Inputs
from corank._record.options import SAMPLED, Options
from corank._record.run import Run
from corank._record.scores import Control, Scores
from corank._run.checkpoint import (
    has_earlier_rules,
    was_begun_with_controls,
    was_begun_without_controls,
)
from corank._run.controls import Controls, make_controls, no_controls
from corank._run.detail import choose_detail, drawn_map
from corank._run.every_point import score_every_point, seconds_for_every_point
from corank._run.lists import only_decided, within_lists
from corank._run.meaning import find_meaning
from corank._run.ranking import Means, Ranking, rank
from corank._run.ties import AT_RANDOM, warn_of_ties
from corank._spaces.checksums import checksum
from corank._spaces.spaces import has_lists

EXACT_CONTROLS_UP_TO, CONTROL_ROWS = 20_000, 1000


def run_assessment(
    inputs: Inputs, names: list[str], options: Options, means: Means
) -> dict[str, Scores]:
    """The scores of each named embedding."""
    data, *embeddings = inputs.spaces
    n_points = data.n - 1 if data.n_queries else data.n
    labels, point_labels = inputs.labels, None if data.n_queries else inputs.labels
    if has_lists(inputs.spaces):
        options = within_lists(inputs, options, means.backend)
    options, controls = _settle_controls(inputs, names, options.for_ranks(data.n, n_points), means)
    clusters, rulers = point_labels or controls.clusters, list(map(ruler_for, inputs.spaces))

    together = controls.spaces if options.controls != SAMPLED else []
    ranking = rank(inputs, together, [*rulers, *map(ruler_for, together)], clusters, options, means)
    for embedding, effect in zip(embeddings, ranking.tie_effects, strict=False):
        warn_of_ties(embedding.name, effect, AT_RANDOM)
    apart = None
    if options.controls == SAMPLED and controls.spaces:
        apart = _rank_controls(inputs, controls, rulers, clusters, options, means)

    rows, listed, lists = ranking.rows, ranking.listed, ranking.lists
    everyone, seconds = [], None
    if len(rows) < ranking.request.population and options.every_point:
        everyone = score_every_point(inputs, rulers, options, means)
    elif len(rows) < ranking.request.population and not has_lists(inputs.spaces):
        seconds = seconds_for_every_point(rulers, ranking)
    meaning = find_meaning(inputs, rulers[0], options, rows, listed, lists, means.threads)
    del rulers  # with the packed data, before the curves need memory

    tallies = ranking.tallies[: len(names)]
    run = Run(
        version=__version__,
        options=options,
        data=data.info,
        n_points=n_points,
        n_queries=data.n_queries,
        rows=rows,
        row_names=None if inputs.row_names is None else inputs.row_names[rows],
        dropped_rows=tuple(inputs.dropped_rows),
        labels=None if labels is None else labels._replace(codes=labels.codes[rows]),
        class_sizes=None if labels is None else np.r_[labels.sizes, np.sum(labels.codes < 0)],
        found_clusters=None if controls.clusters is None else len(controls.clusters.names),
        detail=choose_detail(inputs, listed, lists, rows, tallies, everyone, meaning.structures),
        added_classes=labels.codes[ranking.added] if labels and len(ranking.added) else None,
        ceiling=meaning.ceiling,
        all_row_names=inputs.row_names if everyone else None,
        over_queries=data.n_queries is not None,
        checksums=tuple(map(checksum, data.parts)),
        every_point_seconds=seconds,
    )
    scores = ranking.scores(run)
    if apart is not None:
        added = labels.codes[apart.added] if labels and len(apart.added) else None
        some = apart.scores(run.on_sample(apart.rows, added))
        pairs = zip(scores, some, strict=False)
        scores = [replace(own, paired_r_nx=part["r_nx"]) for own, part in pairs] + some[
            len(names) :
        ]
    named = {
        name: replace(
            scores[place],
            structure=meaning.structures[place],
            mixing=meaning.mixings[place],
            controls=_controls_of(place, controls, scores[len(names) :]),
            every_point=everyone[place] if everyone else {},
            **drawn_map(embeddings[place], lists[place], run.detail),
        )
        for place, name in enumerate(names)
    }
    return only_decided(named, inputs.spaces) if has_lists(inputs.spaces) else named


def _settle_controls(
    inputs: Inputs, names: list[str], options: Options, means: Means
) -> tuple[Options, Controls]:
    """A checkpoint goes on with the controls that it began with."""
    data = inputs.spaces[0]
    if not options.controls:
        return options, no_controls(len(names))
    if was_begun_without_controls(means.checkpoint):
        return replace(options, controls=False), no_controls(len(names), "the checkpoint has none")
    if data.info.is_lists:
        reason = "the data is given as lists of neighbours"
        return replace(options, controls=False), no_controls(len(names), reason)
    population = data.n_queries or data.n
    is_sample = options.tolerance is not None or (options.sample or population) < population
    is_small = population <= EXACT_CONTROLS_UP_TO
    if is_sample or is_small or was_begun_with_controls(means.checkpoint):
        options = replace(options, controls=True)
    labels = None if data.n_queries else inputs.labels
    by_angle = not has_earlier_rules(means.checkpoint)
    return options, make_controls(inputs.spaces, names, labels, options.seed, by_angle=by_angle)


def _rank_controls(
    inputs: Inputs,
    controls: Controls,
    rulers: list[Ruler],
    clusters: Labels | None,
    options: Options,
    means: Means,
) -> Ranking:
    """With the embeddings, on a sample of the rows. That is short, so it has no checkpoint."""
    return rank(
        inputs,
        controls.spaces,
        [*rulers, *map(ruler_for, controls.spaces)],
        clusters,
        replace(options, sample=CONTROL_ROWS),
        means._replace(checkpoint=None, progress=False),
    )


def _controls_of(place: int, controls: Controls, scores: list[Scores]) -> dict[str, Control | str]:
    return {
        kind: at if isinstance(at, str) else Control(controls.names[at], scores[at])
        for kind, at in controls.of[place].items()
    }
