"""Gaps, overlaps, junctions and batches as tables of text."""

from corank._base.text import shortened, visible
from corank._record.record import Record
from corank._record.structure import FALSE, REAL, UNCLEAR, MapStructure, Mixing
from corank._views.tables import Rows

_MOST = 20  # rows of a table; `structure.gaps` and the JSON have all


def group_tables(record: Record, most: int = _MOST) -> list[Rows]:
    shown: list[Rows] = []
    for name, scores in record.ranked.items():
        of = f" of {visible(name)}" if record.is_comparison else ""
        if isinstance(scores.structure, MapStructure):
            shown += (table(scores.structure, of) for table in (_gaps, _overlaps, _junctions))
        shown.append(_batches(scores.mixing or [], of))
    return [_cut(rows, most) for rows in shown if rows[1:]]


def _cut(rows: Rows, most: int) -> Rows:
    more = [f"and {len(rows) - 1 - most:,} more", *[""] * (len(rows[0]) - 1)]
    return rows if len(rows) <= most + 2 else [*rows[: most + 1], more]


def _pair(names: list[str]) -> str:
    return " | ".join(
        visible(name) if len(name) < 46 else f"{shortened(name, 30)}{visible(name[-14:])}"
        for name in names
    )


def _gaps(structure: MapStructure, of: str) -> Rows:
    """The doubted first; of the real ones, those that the eye compares."""
    gaps = [gap for gap in structure.gap_list if gap.neighbouring or gap.answer != REAL]
    gaps.sort(key=lambda gap: (FALSE, UNCLEAR, REAL).index(gap.answer))
    return [
        [f"gaps{of}", "answer", "relation", "links", "expected", "effect size"],
        *(
            [
                _pair([structure.island_names[island] for island in gap[:2]]),
                gap.answer,
                gap.relation or "-",
                _number(gap.links, ","),
                _number(gap.expected_links, ","),
                _number(gap.effect_size, ".1f"),
            ]
            for gap in gaps
        ),
    ]


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _junctions(structure: MapStructure, of: str) -> Rows:
    return [
        [f"false junctions{of}", "links on the map", "in the data"],
        *(
            [_pair([one.first, one.second]), f"{one.links_on_map:,}", f"{one.links_in_data:,}"]
            for one in structure.junction_list
        ),
    ]


def _overlaps(structure: MapStructure, of: str) -> Rows:
    return [
        [f"overlaps{of}", "mixed on the map", "in the data"],
        *(
            [_pair(structure.names_of(one)), f"{one.mixed_in_map:.0%}", f"{one.mixed_in_data:.0%}"]
            for one in structure.overlap_list
        ),
    ]


def _batches(mixing: list[Mixing], of: str) -> Rows:
    ordered = sorted(
        mixing, key=lambda one: (one.label is not None, one.answer not in ("more", "less"))
    )
    return [
        [f"neighbours from other batches{of}", "data", "embedding", "if mixed", "mixing"],
        *(
            [
                "all points" if one.label is None else f"within {visible(one.label)}",
                *(f"{share:.0%}" for share in (one.in_data, one.in_embedding, one.if_mixed)),
                one.answer,
            ]
            for one in ordered
        ),
    ]
