"""The details of the method. Every sentence follows from the record, and says what was done."""

from typing import Any

from corank._assess.findings.find import kinds_in
from corank._assess.findings.structure import MapStructure
from corank._assess.record import Record
from corank._assess.scores import PCA, SHUFFLED
from corank._clusters.sentences import METHOD, sentences
from corank._core.engine.search import COUNT_UP_TO
from corank._core.spaces.spaces import describe
from corank._core.text import capital, count, listing, percent, visible
from corank._show import tables as relevance
from corank._show.tables import Cell

_NAMED_ROWS = 10


def details(record: Record) -> dict[str, str]:
    """Write a paragraph on each part of the run, by its title."""
    parts = {
        "inputs": _inputs(record),
        "maps": record.provenance.methods,
        "scores": [*_ranking(record), *_criteria(record), *_controls(record)],
        "structure": _structure(record),
        "clusters": _clusters(record),
        "results": _results(record),
    }
    return {title: visible(" ".join(said)) for title, said in parts.items() if said}


def _inputs(record: Record) -> list[str]:
    run = record.run
    provenance = record.provenance
    names = [f" {name}" if record.is_comparison else "" for name in record.embeddings]
    said = [
        f"We assessed {count(len(record.embeddings), 'embedding')} with corank {run.version}, in "
        'the co-ranking framework of Lee and Verleysen ("Rank-based quality assessment of '
        'nonlinear dimensionality reduction", 2008).',
        *(_data_of(part, is_one_of_several=bool(record.parts)) for part in record.by_source),
        *(
            f"The embedding{called} had {describe(scores.space)}."
            for called, scores in zip(names, record.embeddings.values(), strict=True)
        ),
        *filter(None, [provenance.origin]),
        *_assumptions(record),
        *_sources(provenance.inputs),
    ]
    if dropped := run.dropped_rows:
        which = ", ".join(map(str, dropped[:_NAMED_ROWS])) + (
            ", ..." if dropped[_NAMED_ROWS:] else ""
        )
        rows = count(len(dropped), "further row")
        said.append(f"We left out {rows} with missing values (counted from 0: {which}).")
    if run.options.scale:
        said.append("The data's columns were standardised first.")
    if not provenance.is_recorded:
        said.append("The saved run does not tell how its inputs were read or scaled.")
    return said


def _data_of(part: Record, *, is_one_of_several: bool) -> str:
    whose = f" of {listing(list(part.embeddings))}" if is_one_of_several else ""
    return f"The data{whose} was {part.run.n_points:,} points in {describe(part.run.data)}."


def _assumptions(record: Record) -> list[str]:
    said = []
    for name, scores in record.embeddings.items():
        source = scores.source
        if source.is_assumed:
            subject = name if record.is_comparison else "the embedding"
            said.append(
                f"We assumed that {subject} was made from {source.description}, since "
                f"{source.reason}."
            )
    return said


def _sources(inputs: list[dict[str, Any]]) -> list[str]:
    queries = dict.fromkeys(one["source"] for one in inputs if one.get("role") == "the queries")
    said = [_source(one) for one in inputs if one.get("role") != "the queries"]
    if queries:
        said.append(f"The queries came from {listing(list(queries))}.")
    return list(dict.fromkeys(said))


def _source(read: dict[str, Any]) -> str:
    role = read.get("role", "an input")
    source = read["source"]
    if role in ("the labels", "the batches"):  # they lie beside the part that is the data
        source = source.partition("::")[0]
    details = f" ({'; '.join(read['facts'])})" if read["facts"] else ""
    return f"{capital(role)} came from {source}{details}."


def _ranking(record: Record) -> list[str]:
    run = record.run
    seed = record.run.options.seed
    rows = count(run.population, "query" if run.n_queries else "point")
    who = f"Each of the {rows}"
    if not run.exact:
        who = f"Each of a random sample of {len(run.rows):,} of the {rows} (seed {seed})"
    ties = "by row order" if run.options.ties != "random" else f"at random (seed {seed})"
    has_lists = any(scores.has_lists for scores in record.embeddings.values())
    where = "wherever no lists were given" if has_lists else "in the data and in each embedding"
    said = [f"{who} was ranked against all points {where}, with ties broken {ties}."]
    if has_lists and all(scores.space.is_lists for scores in record.embeddings.values()):
        said = [f"{who} had its lists compared."] if run.data.is_lists else said
    if record.first.is_thinned:
        said = [
            f"{who} was ranked against all points for its {COUNT_UP_TO} nearest neighbours, and "
            "against evenly thinned subsets of the points beyond those, so scores are estimates."
        ]
    if run.options.tolerance is not None and not run.exact:
        said.append(f"The sample grew until the score's interval was ±{run.options.tolerance:g}.")
    if run.has_intervals:
        over = "queries to come" if run.over_queries else "all rows"
        said.append(f"Scores are means over those, with 95% intervals for {over}.")
    if record.first.every_point:
        said.append("All other rows were then given their own scores too.")
    return said


def _criteria(record: Record) -> list[str]:
    run = record.run
    everyone = record.embeddings.values()
    reach = "all K" if run.up_to_k is None else f"K = 1 to {run.up_to_k:,}"
    said = [
        f"We report K = {listing([f'{k:,}' for k in run.k])}.",
        "Q_NX(K) is the share of the K nearest neighbours that are kept, R_NX(K) rescales it so "
        f"that chance is 0, and the score is the area under R_NX over {reach}, on a logarithmic "
        "axis.",
    ]
    known = [c for c in ("trustworthiness", "continuity") if any(s.has(c) for s in everyone)]
    if known:
        said.append(f"We define {listing(known)} as Venna and Kaski (2001) do.")
    if any(scores.is_for_search for scores in everyone):
        said.append(f"A shortlist must hold {100 * run.options.target:g}% of the true K nearest.")
    if (judged := record.first.relevance) is not None:
        said.append(
            f"nDCG and MRR used the relevance judgements of {count(len(judged.queries), 'query')}."
        )
    if run.labels is not None:
        said.append(f"Labels gave {count(len(run.labels.names), 'class')}.")
    return said


def _controls(record: Record) -> list[str]:
    run = record.run
    seed = record.run.options.seed
    everyone = record.embeddings.values()
    controls = (scores.control(PCA) for scores in everyone)
    pca = (control.space for control in controls if control)
    used = [f"PCA to {describe(space)}" for space in dict.fromkeys(pca)]
    if any(scores.control(SHUFFLED) for scores in everyone):
        parts = f"{run.found_clusters or ''} parts cut by k-means".strip()
        groups = "the given classes" if run.labels else parts
        used.append(f"each map with its points permuted within {groups} (seed {seed})")
    said = [f"As controls we used {listing(used)}."] if used else []
    if run.exact and not (apart := record.run_of_controls).exact:
        said.append(f"They were scored on {len(apart.rows):,} random rows, with 95% intervals.")
    return said


def _structure(record: Record) -> list[str]:
    said: list[str] = []
    if structures := record.structures:
        said += structures[0].rules.values() or [
            f"Groups were tested by the method of corank {record.run.version}, which the manual of "
            "that release describes."
        ]
    for name, scores in record.embeddings.items():
        if isinstance(scores.structure, MapStructure) and not scores.structure.tested.all():
            subject = name if record.is_comparison else "The map"
            said.append(f"{subject} was tested on {scores.structure.tested.sum():,} of the points.")
    if record.run.cluster_markers or any(one.markers for one in record.embeddings.values()):
        said.append("Markers were ranked by Cohen's d.")
    if record.first.mixing:
        said.append(f"The mixing of batches was measured at K = {record.run.k[0]:,}.")
    return said


def _clusters(record: Record) -> list[str]:
    found = record.run.clusters
    if found is None or not found.pairs:
        return []
    method = METHOD
    if not any(found.rules for found in record.structures):
        method = f"The clusters were judged by the method of corank {record.run.version}."
    judged = (
        [f"The clusters were judged in {record.parts[0].first.source.description}."]
        if record.parts
        else []
    )
    return [method, *judged, sentences(found)[0]]


def _results(record: Record) -> list[str]:
    said = []
    k = record.run.k[0]
    for name, scores in record.recommended_first.items():
        area = str(Cell(scores.area.value, ".3f", scores.area.interval)).strip()
        said.append(
            f"{name if record.is_comparison else 'The embedding'} kept "
            f"{percent(scores['q_nx'].at(k))} of the {k:,} nearest neighbours, and scored {area}."
        )
        if isinstance(found := scores.structure, MapStructure):
            faults = list(filter(None, (kind.tally([found]) for kind in kinds_in(found))))
            islands = count(len(found.island_names), "island")
            against = " against the assumed source" if found.is_assumed else ""
            said.append(f"It showed {islands}, with {listing(faults or ['no fault'])}{against}.")
        if scores.relevance is not None:
            said.append(relevance.relevance_sentence(scores.relevance, k))
    return said
