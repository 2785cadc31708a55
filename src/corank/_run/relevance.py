"""The stage that grades each judged query's results, in the data and in every embedding."""

from dataclasses import replace

import numpy as np

from corank._engine.queries import nearest
from corank._inputs.problem import Problem
from corank._measures.relevance import gains_of, ideal_gains
from corank._record.record import Record
from corank._record.relevance import Relevance

_DEPTH = 100  # results of each query that are graded, unless a larger K is asked for


def with_relevance(problem: Problem, record: Record, threads: int) -> Record:
    if (judgements := problem.judgements) is None:
        return record
    depth = min(max(_DEPTH, *record.run.k), problem.rows.n_points)
    queries = np.unique(judgements.queries)
    ideal = ideal_gains(judgements, depth)
    in_data, *embedded = (
        gains_of(judgements, nearest(space, depth, threads, queries)) for space in problem.spaces
    )
    embeddings = {
        name: replace(scores, relevance=Relevance(queries, ideal, in_data, gains))
        for (name, scores), gains in zip(record.embeddings.items(), embedded, strict=True)
    }
    return replace(record, embeddings=embeddings)
