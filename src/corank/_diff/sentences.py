"""What a new model changed, in words and in a figure. `changes` is the result as JSON."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from corank._core.text import count, nearest, percent, shortened
from corank._show.result import Grid, Heading, Paragraph, Picture, Section, Text, said

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BETTER = "better"
WORSE = "worse"
UNCLEAR = "not clearly different"


def _noun(changes: dict[str, Any]) -> str:
    return "query" if changes["n_queries"] else "row"


def answer_of(changes: dict[str, Any]) -> list[str]:
    """Say whether the new model is better, if there are judgements, and how much changed."""
    k = changes["k"]
    n = changes["n_queries"] or changes["n_points"]
    ranked = changes["n_sampled"]
    noun = _noun(changes)
    among = count(n, noun) if ranked == n else f"a sample of {ranked:,} of {count(n, noun)}"
    text = f"Nothing changed: each of {among} has the same {nearest(k)}."
    if changes["n_changed"]:
        text = (
            f"The new model keeps {percent(changes['kept'])} of each {noun}'s {nearest(k)}. "
            f"Of {among}, {changes['n_changed']:,} changed."
        )
    collapsed = changes.get("collapsed")  # results of release 0.4 have neither this nor an upgrade
    if collapsed:
        whose = "Both models have" if len(collapsed) > 1 else f"The {collapsed[0]} model has"
        return [
            f"{whose} collapsed: all vectors are the same, so there are no neighbours to compare."
        ]
    upgrade = changes.get("upgrade") and _of_upgrade(changes["upgrade"])
    return list(filter(None, [upgrade, text, changes["relevance_in_words"]]))


def sections_of(changes: dict[str, Any]) -> list[Section]:
    answer, *judged = answer_of(changes)
    if changes.get("collapsed"):
        return [said(answer, style="answer")]
    if upgrade := changes.get("upgrade"):
        harmed: list[Section] = [_harmed(row, upgrade) for row in changes["rows"]]
        harmed[:0] = [Heading("The most harmed")] if harmed else []
        return [
            said(answer, style="answer"),
            Picture("The change for each query", partial(draw_changes, changes), 3.6),
            *harmed,
            *_of_classes(changes),
            said(*judged, style="muted"),
        ]
    if not changes["n_changed"]:
        return [said(answer, style="answer"), *map(said, judged)]
    sections: list[Section] = [
        said(f"{answer} Brackets have the old and the new rank.", style="answer"),
        *map(said, judged),
        Heading("Those that changed most"),
        *(_row(row, changes) for row in changes["rows"]),
    ]
    sections += _of_classes(changes)
    examples = [own["most_changed"] for own in changes["classes"]]
    if further := [row for row in examples if row and row not in changes["rows"]]:
        sections.append(Heading("What changed most in each"))
        sections += [_row(row, changes) for row in further]
    return sections


def _of_classes(changes: dict[str, Any]) -> list[Section]:
    table = [["the classes that changed most", "rows", "kept", "neighbours of the same label"]]
    for own in changes["classes"]:
        gain = "-" if own["same_label_gain"] is None else f"{own['same_label_gain']:+.1%}"
        table.append(
            [shortened(own["label"], 40), f"{own['n_points']:,}", f"{own['kept']:.1%}", gain]
        )
    return [Grid(table)] if changes["classes"] else []


def _row(row: dict[str, Any], changes: dict[str, Any]) -> Text:
    def neighbour(own: dict[str, Any]) -> str:
        old, new = (
            "unlisted" if r is None else f"{r:,}" for r in (own["old_rank"], own["new_rank"])
        )
        return f"{_name(own['row'])} ({old} to {new})"

    k = changes["k"]
    lines = [Paragraph(f"{_title(row, _noun(changes))} kept {round(row['kept'] * k):,} of {k:,}")]
    for kind in ("lost", "gained"):
        text = "; ".join(map(neighbour, row[kind])) or "none"
        lines.append(Paragraph(f"{kind + ':':8}{text}", "  ", 10))
    return Text(lines)


def _name(row: int | str, noun: str = "row") -> str:
    return f"{noun} {row}" if isinstance(row, int) else shortened(row, 80)


def _of_upgrade(upgrade: dict[str, Any]) -> str:
    measure = f"nDCG@{upgrade['k']}"
    judged = f"{count(upgrade['n_queries'], 'query')} with judgements"
    if not upgrade["better"] + upgrade["worse"]:
        return f"The new model is {UNCLEAR}: each of {judged} has the same {measure} as before."
    low, high = upgrade["change_interval"]
    text = (
        f"The new model is {upgrade['answer']}: {measure} goes from {upgrade['old']:.3f} to "
        f"{upgrade['new']:.3f}, by {upgrade['change']:+.3f} (95% interval {low:+.3f} to "
        f"{high:+.3f}). Of {judged}, {upgrade['better']:,} got better and {upgrade['worse']:,} "
        "worse."
    )
    if upgrade["answer"] == UNCLEAR and not low <= 0 <= high:
        text += " That is too few to tell."
    if upgrade["lost_answer"] or upgrade["gained_answer"]:
        text += (
            f" Within the first {upgrade['k']:,} results, {upgrade['lost_answer']:,} lost their "
            f"last relevant one, and {upgrade['gained_answer']:,} gained their first."
        )
    return text


def _harmed(row: dict[str, Any], upgrade: dict[str, Any]) -> Text:
    old, new = (
        f"beyond {upgrade['depth']:,}" if rank is None else f"{rank:,}"
        for rank in (row["old_answer_rank"], row["new_answer_rank"])
    )
    change = f"nDCG from {row['old_ndcg']:.2f} to {row['new_ndcg']:.2f}"
    ranks = f"; rank of the first relevant result from {old} to {new}" if old != new else ""
    return Text([Paragraph(_title(row, "query"), hang=2), Paragraph(change + ranks, "  ", 4)])


def _title(row: dict[str, Any], noun: str) -> str:
    label = "" if row["label"] is None else f" [{shortened(row['label'], 80)}]"
    text = f': "{shortened(row["text"], 200)}"' if row.get("text") else ""
    return f"{_name(row['row'], noun)}{label}{text}"


def draw_changes(changes: dict[str, Any], *, ax: "Axes | None" = None) -> "Axes":
    """Draw each judged query's change of nDCG, the most harmed first."""
    from corank._show.figures import COLOURS, axes

    ax = axes(ax)
    values = np.array(changes["queries"]["change"])
    edges = np.arange(len(values) + 1)
    for part, colour, answer in ((values.clip(max=0), 1, WORSE), (values.clip(min=0), 0, BETTER)):
        label = f"{answer}: {np.count_nonzero(part):,}"
        ax.stairs(part, edges, fill=True, color=COLOURS[colour], label=label)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set(xlim=(0, len(values)), ylim=(-1.02, 1.02), xlabel="queries, the most harmed first")
    ax.set_ylabel(f"change of nDCG@{changes['upgrade']['k']}")
    ax.legend(loc="upper left", edgecolor="none")
    return ax
