"""What `corank diff` prints."""

from typing import Any

from corank._base.text import columns, count, paragraph, shortened
from corank._views.words import nearest, percent


def as_text(changes: dict[str, Any], width: int) -> str:
    k = changes["k"]
    n = changes["n_queries"] or changes["n_points"]
    ranked = changes["n_sampled"]
    noun = "query" if changes["n_queries"] else "row"
    among = count(n, noun) if ranked == n else f"a sample of {ranked:,} of {count(n, noun)}"
    judged = [paragraph(text, width) for text in filter(None, [changes["relevance_in_words"]])]
    if not changes["n_changed"]:
        same = f"Nothing changed: each of {among} has the same {nearest(k)}."
        return "\n\n".join([paragraph(same, width), *judged])
    start = (
        f"The new model keeps {percent(changes['kept'])} of each {noun}'s {nearest(k)}. "
        f"Of {among}, {changes['n_changed']:,} changed. Brackets have the old and the new rank."
    )
    parts = [paragraph(start, width), *judged, "Those that changed most:"]
    parts += [_row(row, noun, k, width) for row in changes["rows"]]
    if classes := changes["classes"]:
        table = [["the classes that changed most", "rows", "kept", "neighbours of the same label"]]
        for own in classes:
            gain = "-" if own["same_label_gain"] is None else f"{own['same_label_gain']:+.1%}"
            name = shortened(own["label"], 40)
            table.append([name, f"{own['n_points']:,}", f"{own['kept']:.1%}", gain])
        parts.append("\n".join(columns(table)))
        examples = [own["most_changed"] for own in classes]
        if further := [row for row in examples if row and row not in changes["rows"]]:
            parts += ["What changed most in each:", *(_row(row, noun, k, width) for row in further)]
    return "\n\n".join(parts)


def _row(row: dict[str, Any], noun: str, k: int, width: int) -> str:
    def neighbour(own: dict[str, Any]) -> str:
        old, new = (
            "unlisted" if r is None else f"{r:,}" for r in (own["old_rank"], own["new_rank"])
        )
        return f"{_name(own['row'])} ({old} to {new})"

    label = "" if row["label"] is None else f" [{shortened(row['label'], 40)}]"
    lines = [f"{_name(row['row'], noun)}{label} kept {round(row['kept'] * k):,} of {k:,}"]
    for kind in ("lost", "gained"):
        text = "; ".join(map(neighbour, row[kind])) or "none"
        lines.append(paragraph(f"  {kind + ':':8}{text}", width, " " * 10))
    return "\n".join(lines)


def _name(row: int | str, noun: str = "row") -> str:
    return f"{noun} {row}" if isinstance(row, int) else shortened(row, 80)
