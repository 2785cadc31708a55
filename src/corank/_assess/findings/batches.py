"""Whether an embedding mixes the batches as the data does. It needs no map, so it is no kind."""

from corank._assess.findings.structure import BAD, FAIR, GOOD, Finding
from corank._core.graph.tuning import UNCLEAR
from corank._core.measures.mixing import Mixing
from corank._core.text import class_name, first_few, group, visible
from corank._show.tables import Rows


def mixing_sentence(mixing: list[Mixing]) -> Finding:
    overall, *within = mixing
    if not overall.if_mixed:
        return Finding(GOOD, "Batches", "All points are of one batch.")
    how = {
        "more": "Batches mix more here than in the data",
        "less": "Batches mix less here than in the data",
        "same": "Batches mix about as much as in the data",
        UNCLEAR: "It is unclear whether the mixing of batches changed",
    }[overall.answer]
    text = (
        f"{how}: {overall.in_embedding:.0%} of near neighbours are of another batch, "
        f"against {overall.in_data:.0%} ({overall.if_mixed:.0%} if fully mixed)."
    )
    for answer in ("more", "less"):
        if names := [group(class_name(str(one.label))) for one in within if one.answer == answer]:
            text += f" They mix {answer} within {first_few(names)}."
    changed = any(one.answer in ("more", "less") for one in mixing)
    return Finding(BAD if changed else FAIR, "Batches", text)


def mixing_table(mixing: list[Mixing]) -> Rows:
    ordered = sorted(
        mixing, key=lambda one: (one.label is not None, one.answer not in ("more", "less"))
    )
    return [
        ["neighbours from other batches", "data", "embedding", "if mixed", "mixing"],
        *(
            [
                "all points" if one.label is None else f"within {visible(one.label)}",
                *(f"{share:.0%}" for share in (one.in_data, one.in_embedding, one.if_mixed)),
                one.answer,
            ]
            for one in ordered
        ),
    ]
