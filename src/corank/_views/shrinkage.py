"""What `shrink` found, as words, a table and JSON."""

from typing import Any

from corank._base.text import columns, count, paragraph, visible
from corank._base.version import JSON_VERSION, __version__
from corank._measures.relevance import TITLES
from corank._record.curve import Estimate
from corank._record.variants import Trial, Variant
from corank._views.tables import DOUBTFUL, Cell
from corank._views.words import nearest


def verdict(trial: Trial) -> str:
    k, target, shortlist, aim = trial.goal
    best = trial.best
    safe = trial.safe
    goal = f"finds {100 * target:g}% of the {nearest(k)}"
    if aim in TITLES:
        goal = f"keeps {100 * target:g}% of the full vectors' {TITLES[aim]}@{k}"
    goal += "" if shortlist is None else f" in a shortlist of {shortlist:,}"
    if not trial.variants:
        return "There is no smaller form to try."
    if best is None:
        most = max(trial.variants, key=lambda variant: variant.judged.value)
        said = [f"No smaller form {goal}. The most is that of {_described(most, trial)}."]
    else:
        ratio = trial.original_bytes / best.bytes
        size = f"{ratio:.3g} times smaller than" if ratio > 1 else "no smaller than"
        said = [
            f"The smallest that {goal} is {_described(best, trial)}. That is {size} the "
            f"{trial.original_bytes:,} bytes of today."
        ]
        if best.precision == "int8":
            said.append("Its codes have an offset, so decode them for a search, or use to_faiss().")
    if best is not None and safe is not best:
        surer = (
            "No variant's clears it."
            if safe is None
            else f"That of {_described(safe, trial)} clears it."
        )
        said.append(f"This is in doubt: its interval reaches below the target. {surer}")
    if (hopeful := trial.hopeful) is not None:
        said.append(f"More queries might show that {_described(hopeful, trial)} is enough.")
    if (
        aim == "recall"
        and shortlist is None
        and (rescued := _smaller_with_rescoring(trial)) is not None
    ):
        said.append(
            f"If a shortlist of {rescued.shortlist:,} may be ranked again with the original "
            f"vectors, '{visible(rescued.name)}' finds as many with {count(rescued.bytes, 'byte')}."
        )
    return " ".join(said)


def _smaller_with_rescoring(trial: Trial) -> Variant | None:
    limit = trial.original_bytes if trial.best is None else trial.best.bytes
    short = [v for v in trial.variants if v.shortlist and v.shortlist <= 10 * trial.goal.k]
    smaller = (variant for variant in short if variant.bytes < limit)
    return min(smaller, key=lambda v: (v.bytes, v.shortlist), default=None)


def _described(variant: Variant, trial: Trial) -> str:
    """With as many digits as tell each share from the target."""

    def share(value: float) -> str:
        side = value >= trial.goal.target
        digits = next(
            (d for d in range(1, 6) if (round(value, d + 2) >= trial.goal.target) == side), 6
        )
        return f"{value:.{digits}%}"

    low, high = map(share, variant.ends)
    found = f"{share(variant.judged.value)}, from {low} to {high}"
    return f"'{visible(variant.name)}' ({count(variant.bytes, 'byte')}; {found})"


def as_text(trial: Trial, width: int = 88, *, whole: bool = False) -> str:
    def cell(estimate: Estimate, style: str = ".1%") -> str:
        return str(Cell(estimate.value, style, estimate.interval, estimate.holds))

    k, target, shortlist, _ = trial.goal
    shown = trial.variants if whole else _chief(trial)
    rescored = [] if shortlist is None else [f"in {shortlist:,} "]
    judged = [name for name in TITLES if shown and name in shown[0].relevance]
    table = [
        [
            "variant",
            "bytes",
            "recall ",
            *rescored,
            *(f"{TITLES[name]} " for name in judged),
            f"shortlist for {100 * target:g}%",
            "shared bytes",
        ]
    ]
    for v in shown:
        estimates = filter(None, [v.recall, v.rescored])
        scores = (cell(v.relevance[name], ".3f") for name in judged)
        counts = (str(Cell(number, ",")) for number in (v.shortlist, v.shared_bytes))
        table.append([visible(v.name), f"{v.bytes:,}", *map(cell, estimates), *scores, *counts])
    notes = [
        f"{count(trial.n_queries, 'query')} among {trial.n_points:,} points of "
        f"{count(trial.n_features, 'dimension')} ({trial.metric}), at K = {k:,}. "
        "± gives 95% intervals for queries to come."
    ]
    if judged:
        full = (
            f"{TITLES[n]} {cell(shown[0].relevance[f'full_{n}'], '.3f').strip()}" for n in judged
        )
        notes.append(f"The full vectors have {' and '.join(full)}.")
    if any(text.endswith(DOUBTFUL) for row in table[1:] for text in row[1:]):
        notes.append(f"{DOUBTFUL} marks one that may be too narrow.")
    if len(shown) < len(trial.variants):
        notes.append(
            f"Of {len(trial.variants):,} variants, these beat all smaller ones. --verbose has the "
            "rest."
        )
    parts = [paragraph(verdict(trial), width), "\n".join(columns(table))]
    return "\n\n".join([*parts, paragraph(" ".join([*notes, *trial.notes]), width)])


def _chief(trial: Trial) -> list[Variant]:
    """The frontier, without the steps by which the search closed in on a width."""
    kept: list[Variant] = []
    chosen = [one for one in (trial.best, trial.safe) if one is not None]
    for variant in trial.frontier:
        is_near = any(0.9 < variant.bytes / one.bytes < 1.1 for one in [*chosen, *kept[-1:]])
        if variant in chosen or not is_near:
            kept.append(variant)
    return kept


def as_row(variant: Variant) -> dict[str, Any]:
    row: dict[str, Any] = {"name": variant.name, "bytes": variant.bytes}
    estimates = {"recall": variant.recall, "rescored": variant.rescored, **variant.relevance}
    for name, estimate in estimates.items():
        if estimate is not None and estimate.interval is not None:
            low, high = estimate.interval
            row |= {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
    return row | {"shortlist": variant.shortlist, "shared_bytes": variant.shared_bytes}


def as_json(trial: Trial) -> dict[str, Any]:
    facts = ("metric", "n_points", "n_features", "n_queries", "original_bytes", "notes")
    return {
        "format_version": JSON_VERSION,
        "corank_version": __version__,
        **trial.goal._asdict(),
        **{name: getattr(trial, name) for name in facts},
        "best": trial.best and trial.best.name,
        "safe": trial.safe and trial.safe.name,
        "verdict": verdict(trial),
        "variants": list(map(as_row, trial.variants)),
    }
