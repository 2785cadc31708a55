"""The one command that is most likely to help, after a verdict that is not "yes"."""

from typing import NamedTuple

from corank._assess.findings.gaps import large_gaps
from corank._assess.findings.structure import MapStructure
from corank._assess.record import Record
from corank._assess.scores import Scores
from corank._assess.views.answers import YES, is_near_chance
from corank._assess.views.headline import headline_of
from corank._core.text import visible


class NextStep(NamedTuple):
    lead: str  # what precedes the command. {it} stands for the embedding.
    command: str
    words: str  # that follow it. DATA and EMBEDDING stand for those of this run.
    in_python: str

    @property
    def sentence(self) -> str:
        """The step in a verdict, which reads the same whoever called and wherever it is opened."""
        flags = [word for word in self.words.split() if word.startswith("--")]
        return f"{self.lead} {' '.join(['corank', self.command, *flags])}."


_EXPLORE = NextStep(
    "To look for a better map than {it}, run",
    "explore",
    "DATA EMBEDDING",
    'corank.explore(data, {"mine": embedding})',
)
_NAME_THE_SOURCE = NextStep(
    "To judge {it} against its true source, name that as the data of",
    "assess",
    "SOURCE EMBEDDING",
    "corank.assess(SOURCE, embedding)",
)
_CORRECT = NextStep(
    "Correct the batches, and test the correction with",
    "integration",
    "DATA CORRECTED",
    'corank.assess_integration(data, {"corrected": CORRECTED}, batch=batch)',
)
_SHRINK = NextStep(
    "To find a small form that searches better than {it}, run",
    "shrink",
    "DATA",
    "corank.shrink(data)",
)
_REPORT = NextStep(
    "To see where {it} fails, run",
    "assess",
    "DATA EMBEDDING --report report.html",
    'result.report("report.html")',
)


def next_step(scores: Scores, trust: str, name: str = "this one") -> NextStep | None:
    if trust == YES:
        return None
    step = _step_for(scores)
    return step._replace(lead=step.lead.format(it=name))


def _step_for(scores: Scores) -> NextStep:
    if scores.source.is_assumed:
        return _NAME_THE_SOURCE
    if scores.has_lists:  # nothing can be made from lists, or for an index that is not corank's
        return _REPORT
    if scores.is_for_search:
        return _SHRINK if scores.run.data.n_features else _REPORT
    if not scores.space.is_map or scores.run.n_queries:
        return _REPORT
    structure = scores.structure
    gaps = large_gaps(structure) if isinstance(structure, MapStructure) else []
    if any(gap.follows_batch for gap in gaps) and not is_near_chance(scores):
        return _CORRECT
    return _EXPLORE


def next_step_of_run(record: Record) -> tuple[str, NextStep] | None:
    """The best embedding that needs a step, with that step. An exploration has its own ending."""
    for name, scores in record.ranked.items() if record.explored is None else ():
        called = visible(name) if len(record.embeddings) > 1 else "this one"
        if step := next_step(scores, headline_of(scores).trust, called):
            return name, step
    return None
