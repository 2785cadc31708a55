"""What an exploration found, in words."""

from typing import Any

from corank._base.text import count, listing, visible
from corank._record.record import Record
from corank._views.answers import is_near_chance

WORST = 0.1  # the share of the points that count as badly placed in one run


def spread_table(record: Record) -> list[list[str]]:
    """Empty unless some setting ran with several seeds."""
    if record.explored is None or all(
        setting_row["runs"] == 1 for setting_row in record.explored.settings
    ):
        return record.provenance.spread
    rows = [["score over seeds", "runs", "mean", "lowest", "highest", "always badly placed"]]
    for setting in record.explored.settings:
        aucs, bad = (
            (f"{setting[key]:.3f}" for key in ("mean", "min", "max")),
            setting["always_badly_placed"],
        )
        points = "-" if bad is None else count(bad, "point")
        rows.append([visible(setting["setting"]), str(setting["runs"]), *aucs, points])
    return rows


def remarks(record: Record) -> list[str]:
    if (explored := record.explored) is None:
        return record.provenance.remarks
    from corank.reduce.methods import METHODS

    auc = record.embeddings[explored.best].auc
    said = [f"The most faithful map is {explored.best}, with a score of {auc:.3f}."]
    if is_near_chance(record.embeddings[explored.best]):
        said = [f"No map is much better than chance. {explored.best} has a score of {auc:.3f}."]
    said += filter(None, (METHODS[name].caveat for name in explored.methods if name in METHODS))
    if record.dimension:
        said.append(
            f"{record.dimension['verdict']} {_room(record.dimension, explored.n_components)}"
        )
    rivals: dict[str, list[str]] = {}
    for first, second in explored.indistinguishable:
        rivals.setdefault(first, []).append(second)
    seeds, hedge = max(setting["runs"] for setting in explored.settings), ""
    if seeds > 1:
        hedge = f" with {seeds} seeds; more may tell" if seeds < 5 else f" with {seeds} seeds"
    said += [
        f"{name} cannot be told apart from {listing(rest)}{hedge}." for name, rest in rivals.items()
    ]
    if seeds > 1:
        said.append(
            "Only the best run of each setting is shown in full. Always badly placed are the "
            f"points among the worst {WORST:.0%} under every seed."
        )
    elif explored.n_trials > 1:
        said.append(
            "The seed alone can move a score by 0.02. --repeats (repeats=) shows how far it does."
        )
    said += [f"{name} gave no map. {why}" for name, why in explored.failures.items()]
    return said + [f"{name}: {why}" for name, why in explored.warnings.items()]


def _room(dimension: dict[str, Any], p: int) -> str:
    size, (low, high) = count(p, "dimension"), dimension["range"]
    if high <= p and dimension["estimate"] == p:
        return f"So {size} can hold it, though a closed surface, such as a sphere, must be torn."
    if high <= p:
        return f"So {size} can hold it."
    if low <= p:
        return f"So {size} may hold it, but not its finer detail."
    return f"So {size} cannot hold it: every map must lose neighbours."
