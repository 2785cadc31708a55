"""The points, scores and neighbours that the page draws, packed small."""

import base64
import json
import zlib
from typing import Any

import numpy as np

from corank._base.arrays import Array
from corank._record.run import Detail, Run
from corank._record.scores import ALWAYS_BAD, Scores

MOST_BYTES = 20_000_000  # of the maps; the rest of the page needs a few more
_FIXED_POINT = (1 << 24) - 1
_UNKNOWN = 255  # a score of one byte


def pack_maps(run: Run, maps: dict[str, Scores]) -> dict[str, Any] | None:
    """Too much data is thinned: fewer points keep lists, and fewer others are drawn."""
    if run.detail is None or not maps:
        return None
    detail, rng = run.detail, np.random.default_rng(0)
    lists = [detail.neighbours, *(scores.neighbours for scores in maps.values())]
    listed, drawn = np.arange(len(detail.rows)), np.arange(len(detail.points))
    while True:
        packed = _pack(run, detail, maps, listed, drawn)
        if len(json.dumps(packed)) <= MOST_BYTES or len(listed) == 1:
            return packed
        listed = np.sort(rng.permutation(listed)[: (len(listed) + 2) // 3])
        needed = [
            detail.rows[listed],
            *(np.asarray(neighbours)[listed].ravel() for neighbours in lists),
        ]
        others = rng.permutation(drawn)[: len(drawn) // 2]
        drawn = np.union1d(np.searchsorted(detail.points, np.concatenate(needed)), others)


def _pack(
    run: Run, detail: Detail, maps: dict[str, Scores], listed: Array, drawn: Array
) -> dict[str, Any]:
    points = detail.points[drawn]
    scored = np.minimum(np.searchsorted(run.rows, points), len(run.rows) - 1)
    known = run.rows[scored] == points

    def places(of: Any) -> dict[str, Any]:
        return _whole_numbers(np.searchsorted(points, np.asarray(of)[listed]))

    def shades(values: Array) -> dict[str, Any]:
        if len(values) > len(run.rows):  # every point has one
            return _whole_numbers(np.rint(values[points].clip(0, 1) * 254))
        return _whole_numbers(np.where(known, np.rint(values[scored].clip(0, 1) * 254), _UNKNOWN))

    def one_map(name: str, scores: Scores) -> dict[str, Any]:
        coordinates = np.asarray(scores.coordinates, np.float64)[drawn]
        coordinates -= coordinates.min(axis=0)
        coordinates *= _FIXED_POINT / (coordinates.max() or 1)
        sphere = scores.space.rules.is_on_sphere
        kept = (scores.every_point or scores.point_scores)["q_nx"].T
        return {
            "name": name,
            "axes": [
                _whole_numbers(np.rint(axis)) for axis in coordinates.T[:: -1 if sphere else 1]
            ],
            "neighbours": places(scores.neighbours),
            "kept": {k: shades(values) for k, values in zip(run.k[:5], kept, strict=False)},
            "bad": shades(scores.point_scores[ALWAYS_BAD][:, 0] * 1.0)
            if ALWAYS_BAD in scores.point_scores
            else None,
            "area": shades(scores.point_areas),
        }

    names = None if detail.names is None else json.dumps(list(map(str, detail.names[drawn])))
    return {
        "count": len(points),
        "scored": int(known.sum()),
        "coloured": len(points) if next(iter(maps.values())).every_point else int(known.sum()),
        "listed": len(listed),
        "length": detail.neighbours.shape[1],
        "numbers": _whole_numbers(points),
        "names": None if names is None else _deflated(names.encode()),
        "classes": None if detail.classes is None else _whole_numbers(detail.classes[drawn] + 1),
        "rows": places(detail.rows),
        "neighbours": places(detail.neighbours),
        "maps": [one_map(name, scores) for name, scores in maps.items()],
    }


def _whole_numbers(values: Array) -> dict[str, Any]:
    """All first bytes, then all second bytes, and so on, which deflates better."""
    words = values.astype("<u4").ravel()
    width = max((int(words.max(initial=0)).bit_length() + 7) // 8, 1)
    return {
        "width": width,
        "planes": _deflated(words.view(np.uint8).reshape(-1, 4).T[:width].tobytes()),
    }


def _deflated(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 4)).decode()
