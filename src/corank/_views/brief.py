"""What the command prints: the answer, the worst findings, and one short table."""

from corank._base.text import columns, paragraph, visible
from corank._record.record import Record
from corank._record.scores import PCA, Control, Scores
from corank._views import tables
from corank._views.answers import is_near_chance
from corank._views.exploration import remarks, spread_table
from corank._views.findings import TOPICS, findings
from corank._views.headline import headline
from corank._views.summary import notes_on_sample, size_and_method
from corank._views.words import BAD, Finding

MOST_LINES = 26  # for one embedding. What was read takes a few more, on standard error.
_DESCRIBED = 4  # embeddings; more are a sweep, of which the table alone tells
_WORST = 3  # findings for each of several


def as_brief_text(record: Record, width: int = 80) -> str:
    def wrapped(text: str) -> str:
        return paragraph(text, width)

    ranked = record.ranked
    table = _table(record)
    is_doubtful = any(cell.endswith(tables.DOUBTFUL) for row in table[1:] for cell in row[1:])
    notes = notes_on_sample(record, doubts=is_doubtful, neighbours_only=True)
    start = [wrapped(record.provenance.origin)] if record.provenance.origin else []
    end = [
        "\n".join(map(wrapped, [*map(visible, remarks(record)), *notes])),
        "\n".join(columns(spread_table(record))),
        wrapped(" ".join([*size_and_method(record), _legend(record)])),
        "\n".join(columns(table)),
    ]
    if len(ranked) == 1:
        top = [*start, wrapped(headline(record.first))]
        room = MOST_LINES - 2 - _joined([*top, *end]).count("\n")
        return _joined(
            [*top, _by_topic(_fitting(findings(record.first), room, width), width), *end]
        )
    blocks = [] if record.explored else [wrapped(_ranking(record))]
    described = _DESCRIBED if len(ranked) <= _DESCRIBED else 1
    for name, scores in list(record.recommended_first.items())[:described]:
        worst = [finding for finding in findings(scores) if finding.grade <= BAD][:_WORST]
        lines = [wrapped(f"{visible(name)}: {headline(scores)}"), _by_topic(worst, width)]
        blocks.append("\n".join(filter(None, lines)))
    return _joined([*start, *blocks, *end])


def _fitting(worst_first: list[Finding], lines: int, width: int) -> list[Finding]:
    said = worst_first[:1]
    for finding in worst_first[1:]:
        if _by_topic([*said, finding], width).count("\n") < lines:
            said.append(finding)
    return said


def _by_topic(found: list[Finding], width: int) -> str:
    indent = " " * (max(map(len, TOPICS)) + 2)
    lines = []
    for topic in TOPICS:
        for place, finding in enumerate(one for one in found if one.topic == topic):
            start = indent if place else topic.ljust(len(indent))
            lines.append(paragraph(start + finding.text, width, indent))
    return "\n".join(lines)


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def _ranking(record: Record) -> str:
    (name, first), (second_name, second), *_ = record.ranked.items()
    if is_near_chance(first):
        return "Trust none of these: they are hardly better than chance."
    lead = record.difference(first, second)
    if lead.low <= 0 or round(lead.value, 2) < 0.01:
        return f"{visible(name)} and {visible(second_name)} keep about as much as each other."
    return f"Of these, {visible(name)} keeps most of the neighbourhoods."


def _legend(record: Record) -> str:
    limit = "" if record.run.up_to_k is None else f" up to {record.run.up_to_k:,}"
    return (
        f"The score covers all neighbourhood sizes{limit}: 1 is perfect, 0 is chance. "
        "--verbose has the rest."
    )


def _table(record: Record) -> tables.Rows:
    controls: dict[str, Scores] = {}
    for scores in record.embeddings.values() if len(record.embeddings) <= _DESCRIBED else ():
        if isinstance(pca := scores.controls.get(PCA), Control):
            controls[pca.name] = pca.scores
    return tables.short_table(record, controls)
