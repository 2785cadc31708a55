"""What an exploration found, in words."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any

from corank._assess.merit import MERIT
from corank._assess.record import Explored, Provenance, Record
from corank._assess.views.answers import is_near_chance
from corank._assess.views.verdict import Verdict
from corank._core.errors import is_called_from_python, option
from corank._core.graph.tuning import FALSE
from corank._core.text import count, first_few, listing, percent, some, visible
from corank._explore.choice import BY_SEED, IS_CLEANER, IS_KEPT, NEGLIGIBLE, are_level
from corank._explore.seeds import WORST
from corank._show.result import Drawn, Grid, Section, said

_RULE = (
    "Merit is the geometric mean of the {k:,} nearest kept and the layout kept (both 0 by chance), "
    "times the share of points in no false structure."
)
_PARTS: list[tuple[str, int, Callable[[float], str], str, str]] = [
    (
        "neighbours",
        1,
        "{:.2f}".format,
        "keeps more neighbours beyond chance",
        "keeps fewer neighbours beyond chance",
    ),
    ("layout", 1, "{:.2f}".format, "keeps the layout better", "keeps the layout worse"),
    ("false_share", -1, percent, "draws less false structure", "draws more false structure"),
]
_SHOWN = 6  # settings on one screen, beside the user's own maps


def on_one_screen(record: Record, of_best: Verdict) -> list[Section]:
    """List the recommendation, its code, and what a user must know beside them."""
    explored = record.explored
    assert explored is not None
    header, *rows = _spread_table(explored) or _merit_table(explored)
    made = tuple(explored.methods)
    shown = [row for place, row in enumerate(rows) if place < _SHOWN or not row[0].startswith(made)]
    shown = shown[: 2 * _SHOWN]
    rest = "The comparison has every score" if is_called_from_python() else "--verbose has the rest"
    if hidden := len(rows) - len(shown):
        rest = f"{count(hidden, 'more setting')} did worse. {rest}"
    rule = _RULE.format(k=record.run.k[0]) if explored.by == MERIT else ""
    evidence = [finding.text for finding in of_best.evidence[:1]]
    return [
        said(visible(_recommendation(record, explored)), style="answer"),
        said(" ".join([f"{visible(explored.best)}: {of_best.headline}", *evidence])),
        Drawn(explored.code.splitlines()),
        Grid([header, *shown]),
        said(*map(visible, _cautions(record, explored, is_brief=True))),
        said(f"{rule} {rest}.".lstrip(), style="muted"),
    ]


def provenance_of_exploration(record: Record) -> Provenance:
    """Add what the exploration says of its maps to the run, whose views and report then show it."""
    explored = record.explored
    assert explored is not None
    return replace(
        record.provenance,
        remarks=_remarks(record, explored),
        spread=_spread_table(explored),
        methods=_methods(record, explored),
    )


def _spread_table(explored: Explored) -> list[list[str]]:
    """Tabulate the parts of the merit or, where auc chose, its spread over the seeds.

    The latter is empty unless some setting had several seeds.
    """
    if explored.by == MERIT:
        return _merit_table(explored)
    if all(setting["runs"] == 1 for setting in explored.settings):
        return []
    rows = [["score over seeds", "runs", "mean", "lowest", "highest", "always badly placed"]]
    for setting in explored.settings:
        aucs = (f"{setting[key]:.3f}" for key in ("mean", "min", "max"))
        rows.append([visible(setting["setting"]), str(setting["runs"]), *aucs, _bad(setting)])
    return rows


def _bad(setting: dict[str, Any]) -> str:
    bad = setting["always_badly_placed"]
    return "-" if bad is None else count(bad, "point")


def _merit_table(explored: Explored) -> list[list[str]]:
    settings = {setting["setting"]: setting for setting in explored.settings}
    rows = [["recommended first", "merit", "neighbours", "layout", "false"]]
    rows[0] += ["runs", "spread", "always badly placed"]
    for row in explored.merits:
        parts = (f"{row[key]:.3f}" for key in (MERIT, "neighbours", "layout"))
        spread = "-" if row["spread"] is None else f"{row['spread']:.3f}"
        seeds = [str(row["runs"]), spread, _bad(settings[row["setting"]])]
        rows.append([visible(row["setting"]), *parts, percent(row["false_share"]), *seeds])
    if all(row["runs"] == 1 for row in explored.merits):
        return [row[:5] for row in rows]
    rows[0][0] = "means over the seeds"
    return rows


def _remarks(record: Record, explored: Explored) -> list[str]:
    """List the remarks on an exploration. The first says which map is recommended, and why."""
    has_rule = explored.by == MERIT and not is_near_chance(record.embeddings[explored.best])
    rule = [_RULE.format(k=record.run.k[0])] if has_rule else []
    return [_recommendation(record, explored), *rule, *_cautions(record, explored, is_brief=False)]


def _recommendation(record: Record, explored: Explored) -> str:
    auc = record.embeddings[explored.best].auc
    if is_near_chance(record.embeddings[explored.best]):
        return f"No map is much better than chance. {explored.best} has a score of {auc:.3f}."
    if explored.by == MERIT:
        return _reason(explored)
    return f"The most faithful map is {explored.best}, with a score of {auc:.3f}."


def _cautions(record: Record, explored: Explored, *, is_brief: bool) -> list[str]:
    """List what is said of the data, the methods and the seeds. A screen has room for only some."""
    from corank.reduce.methods import METHODS

    texts = [explored.width] if explored.width else []
    texts += filter(None, (METHODS[name].caveat for name in explored.methods if name in METHODS))
    if record.dimension and not (is_brief and record.run.are_cells):
        texts.append(
            f"{record.dimension['verdict']} {_room(record.dimension, explored.n_components)}"
        )
    ties = explored.indistinguishable
    if explored.by == MERIT:
        ties = [(a["setting"], b["setting"]) for a, b in _level(explored.merits[1:])]
    if is_brief:  # by merit, the recommendation names those that are level with it
        ties = [tie for tie in ties if tie[0] == ties[0][0] and explored.by != MERIT]
    texts += _of_seeds(explored, ties, is_brief=is_brief)
    troubles: dict[str, list[str]] = {}
    for name, why in explored.failures.items():
        troubles.setdefault(f" gave no map. {why}", []).append(name)
    for name, why in explored.warnings.items():
        troubles.setdefault(f": {why}", []).append(name)
    return texts + [
        (first_few if is_brief else listing)(names) + why for why, names in troubles.items()
    ]


def _level(merits: list[dict[str, Any]]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The pairs that differ by less than either's spread over its seeds."""
    return [(a, b) for a, b in combinations(merits, 2) if are_level(a, b)]


def _reason(explored: Explored) -> str:
    first, *others = explored.merits
    if not others:
        return f"The only map to recommend is {explored.best}."
    leader = max(explored.merits, key=lambda row: row[MERIT])
    lead = leader[MERIT] - first[MERIT]
    if explored.why == IS_KEPT:
        why = "another seed can change as much"
        if not are_level(leader, first):
            why = "it draws more false structure"
        return (
            f"Keep your map, {explored.best}. The best other, {leader['setting']}, leads it by "
            f"only {lead:.3f} in merit, and {why}."
        )
    if explored.why == IS_CLEANER:
        return (
            f"The map to use is {explored.best}. {leader['setting']} leads it by only {lead:.3f} "
            "in merit, and draws more false structure."
        )
    if level := [b["setting"] for a, b in _level(explored.merits) if a is first]:
        return (
            f"No map wins: {first['setting']} cannot be told apart from {first_few(level)}, since "
            f"a seed can move their merits as far as they differ, so {explored.best} is one good "
            "choice."
        )
    second = others[0]
    gains: list[str] = []
    losses: list[str] = []
    for key, sign, style, better, worse in _PARTS:
        gain = sign * (first[key] - second[key])
        values = map(style, (first[key], second[key]))
        if abs(gain) > NEGLIGIBLE / 2:
            phrase = f"{better if gain > 0 else worse} ({' against '.join(values)})"
            (gains if gain > 0 else losses).append(phrase)
    averaged = "on average over the seeds " if max(first["runs"], second["runs"]) > 1 else ""
    though = f", though it {listing(losses)}" if losses else ""
    return (
        f"The most faithful map is {explored.best}: beside the next, {second['setting']}, "
        f"{averaged}it {listing(gains or ['leads a little on each part'])}{though}."
    )


def _of_seeds(explored: Explored, ties: list[tuple[str, str]], *, is_brief: bool) -> list[str]:
    rivals: dict[str, list[str]] = {}
    for first, second in ties:
        rivals.setdefault(first, []).append(second)
    seeds = max(setting["runs"] for setting in explored.settings)
    hedge = ""
    if seeds > 1:
        hedge = f" with {seeds} seeds; more may tell" if seeds < 5 else f" with {seeds} seeds"
    texts = [
        f"{name} cannot be told apart from {listing(rest)}{hedge}." for name, rest in rivals.items()
    ]
    texts += [
        f"{name} gave the very same map for every seed, so its repeats say nothing of stability."
        for name in explored.unchanging
    ]
    repeated = list(dict.fromkeys(island["setting"] for island in explored.islands))
    if is_brief:
        chosen = [name for name in repeated if explored.best.startswith(f"{name} seed ")]
        return [*texts, *(_stable(explored, name) for name in chosen)]
    texts += [_stable(explored, name) for name in repeated]
    if seeds > 1:
        texts.append(
            f"Of each setting, only the seed with the highest {_measure(explored)} is shown in "
            f"full. A point is always badly placed if it is among the worst {WORST:.0%} under "
            "every seed."
        )
    elif explored.n_trials > 1 and not explored.unchanging:
        texts.append(
            f"The seed alone can move a score by {BY_SEED}. {option('repeats')} shows how far it "
            "does."
        )
    return texts


def _measure(explored: Explored) -> str:
    return MERIT if explored.by == MERIT else "score"


def _stable(explored: Explored, setting: str) -> str:
    islands, gaps = (
        [row for row in rows if row["setting"] == setting]
        for rows in (explored.islands, explored.gaps)
    )
    changing = [island["name"] for island in islands if not island["under_every_seed"]]
    if len(islands) == 1:
        return f"{setting} draws one island, {'but not' if changing else 'as'} under every seed."
    stable = [gap for gap in gaps if gap["under_every_seed"]]
    text = (
        f"Of {setting}, {len(islands) - len(changing):,} of {len(islands):,} islands and "
        f"{len(stable):,} of {count(len(gaps), 'gap')} appear under every seed."
    )
    if changing:
        text += f" The seed changes {some(changing)}."
    if false := sum(gap["answer"] == FALSE for gap in stable):
        text += f" Stable is not real: the data lacks {false:,} of those gaps."
    return text


def _room(dimension: dict[str, Any], p: int) -> str:
    size = count(p, "dimension")
    low, high = dimension["range"]
    if high <= p and dimension["estimate"] == p:
        return f"So {size} can hold it, though a closed surface, such as a sphere, must be torn."
    if high <= p:
        return f"So {size} can hold it."
    if low <= p:
        return f"So {size} may hold it, but not its finer detail."
    return f"So {size} cannot hold it: every map must lose neighbours."


def _methods(record: Record, explored: Explored) -> list[str]:
    from corank.reduce.methods import METHODS

    homes = [f"{name} with {METHODS[name].home}" for name in explored.methods if name in METHODS]
    settings = "at corank's defaults unless a name says otherwise"
    texts = [f"We made {listing(homes)}, {settings}."] if homes else []
    if repeated := [one for one in explored.settings if one["runs"] > 1]:
        runs = listing([f"{one['setting']} with {one['runs']} seeds" for one in repeated])
        texts.append(
            f"We ran {runs}, counting from seed {record.run.options.seed}, and show the best seed "
            f"of each, by its {_measure(explored)}."
        )
    elif explored.methods:
        texts.append(f"Each map that we made is from one run, with seed {record.run.options.seed}.")
    rule = (
        "auc"
        if explored.by != MERIT
        else "merit, which weighs neighbours, layout and false structure"
    )
    return [*texts, f"We chose {explored.best} by {rule}."]
