"""How often the structure is right, on maps whose truth is known. See docs/structure.md."""

import argparse
import time
import warnings
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import truth_families as families
import truth_verdict as verdict
from harness import describe_machine, row, table
from maps import open_tsne, umap
from truth_labelled import labelled_sets, owners, structures, trajectory

import corank

SHAPES = [(300, 2), (300, 50), (300, 1000), (3000, 2), (3000, 10), (3000, 50), (3000, 1000)]
LARGE_SHAPES = [(30_000, 2), (30_000, 50)]
RATES = {
    "false gaps called real": ("false gap", "real"),
    "false gaps found": ("false gap", "false"),
    "real gaps called false": ("real gap", "false"),
    "real gaps found": ("real gap", "real"),
    "overlaps found": ("overlap", True),
    "maps with an invented overlap": ("no overlap", True),
    "planted points found": ("planted", True),
    "points accused": ("honest point", True),
}


def shattered_tsne(X, seed):
    from openTSNE import TSNE

    return np.asarray(TSNE(perplexity=3, random_state=seed).fit(X))


def kept_map(folder, reducer, data, name):
    path = folder and folder / f"{name}-{reducer.__name__}.npy"
    if path and path.exists():
        return np.load(path)
    places = reducer(data, 0)
    if path:
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, places)
    return places


def tally_gaps(counts, case, found):
    """Each map weighs the same, however many islands it has. A cut that is not seen is missed."""
    of = owners(found, case.groups)
    answers = defaultdict(Counter)
    for gap in found.gaps.itertuples():
        first, second = of[gap.first], of[gap.second]
        if first is not None and second is not None:
            answers["false gap" if first == second else "real gap"][gap.answer] += 1
    for truth, given in answers.items():
        counts[truth].update({answer: n / given.total() for answer, n in given.items()})
    return answers


def tally_honest(counts, case, found):
    answers = tally_gaps(counts, case, found)
    if case.groups.any() and not answers["real gap"]:
        counts["real gap"]["unseen"] += 1
    counts["no overlap"][len(found.overlaps) > 0] += 1
    counts["honest point"].update({True: found.misplaced.mean(), False: 1 - found.misplaced.mean()})


def tally_planted(counts, found, rows):
    share = found.misplaced[rows].mean()
    counts["planted"].update({True: share, False: 1 - share})


def by_hand(counts, case, rng):
    moved, rows = families.planted(case, families.honest(case), rng)
    maps = {
        make.__name__: make(case) for make in (families.honest, families.cut, families.overlaid)
    }
    found = structures(case.data, maps | {"planted": moved})
    tally_honest(counts, case, found["honest"])
    if not tally_gaps(counts, case, found["cut"])["false gap"]:
        counts["false gap"]["unseen"] += 1
    if case.groups.any():
        counts["overlap"][len(found["overlaid"].overlaps) > 0] += 1
    tally_planted(counts, found["planted"], rows)


def by_reducers(counts, case, rng, name, make):
    reducers = (open_tsne, umap, shattered_tsne)
    maps = {reducer.__name__: make(reducer, case.data, name) for reducer in reducers}
    moved, rows = families.planted(case, maps["open_tsne"], rng)
    found = structures(case.data, maps | {"planted": moved})
    tally_honest(counts, case, found["open_tsne"])
    tally_honest(counts, case, found["umap"])
    tally_gaps(counts, case, found["shattered_tsne"])
    tally_planted(counts, found["planted"], rows)


def print_rates(title, counts):
    def rate(tally, truth, answer):
        return f"{tally[truth][answer] / tally[truth].total():.1%}" if tally[truth] else "-"

    table(title, ["family", *RATES])
    for name, tally in counts.items():
        row(name, *(rate(tally, *asked) for asked in RATES.values()))


def over_families(title, shapes, seeds, run):
    counts = defaultdict(lambda: defaultdict(Counter))
    for kind, group in (("all tuned on", families.TUNED), ("all held out", families.HELD_OUT)):
        for family in group:
            for seed, (n, columns) in ((seed, shape) for seed in seeds for shape in shapes):
                rng = np.random.default_rng([seed, n, columns])
                name = f"{family.__name__}-{n}-{columns}-{seed}"
                run(counts[family.__name__], family(n, columns, rng), rng, name)
        for family in group:
            for truth, tally in counts[family.__name__].items():
                counts[kind][truth].update(tally)
    print_rates(title, counts)


def cut_clouds(trials):
    from sklearn.cluster import KMeans

    table("One Gaussian cloud, cut in two by k-means", ["points", "columns", "real", "unclear"])
    for n, columns in [(n, d) for n in (40, 200, 1000) for d in (1, 2, 10, 100, 1000)]:
        answers = Counter()
        for seed in range(trials):
            X = np.random.default_rng([seed, n, columns]).normal(size=(n, columns))
            first = KMeans(2, n_init=1, random_state=seed).fit_predict(X) == 0
            answers[corank.separation(X, first, ~first).answer] += 1
        row(n, columns, *(f"{answers[key]} of {trials}" for key in ("real", "unclear")))


def cost():
    table("Seconds that structure=True adds", ["points", "rows ranked", "without", "added"])
    for n, sample in ((10_000, None), (1_000_000, 200)):
        case = families.rare(n, 50, np.random.default_rng(0))
        data, places, seconds = case.data.astype(np.float32), families.cut(case), []
        corank.assess(data[:5000], places[:5000], structure=True)
        for structure in (False, True) * (1 if sample else 5):
            start = time.perf_counter()
            corank.assess(data, places, sample=sample, structure=structure, progress=False)
            seconds.append(time.perf_counter() - start)
        without, with_it = np.median(seconds[::2]), np.median(seconds[1::2])
        row(f"{n:,}", f"{sample or n:,}", f"{without:.1f}", f"{with_it - without:.1f}")


def main():
    parts = ["by-hand", "reducers", "labelled", "specks", "trust", "loops", "quick", "cuts", "cost"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--keep", type=Path, help="a folder that keeps the reducers' maps")
    parser.add_argument("--cells", type=Path, help="the folder of public .h5ad files")
    arguments = parser.parse_args()
    make = partial(kept_map, arguments.keep)
    chosen, seeds = arguments.only or parts, arguments.seeds
    warnings.simplefilter("ignore")
    describe_machine()
    if "by-hand" in chosen:
        shapes = SHAPES + LARGE_SHAPES
        over_families("Maps made by hand", shapes, seeds, lambda *given: by_hand(*given[:3]))
    if "reducers" in chosen:
        over_families("t-SNE and UMAP", verdict.SHAPES, seeds, partial(by_reducers, make=make))
    if "labelled" in chosen:
        labelled_sets(arguments.cells, make)
        if arguments.cells:
            trajectory(arguments.cells, partial(make, shattered_tsne, name="paul"))
    if "specks" in chosen:
        verdict.specks(verdict.subjects(arguments.cells, seeds), make)
    if "trust" in chosen:
        everyone = list(verdict.subjects(arguments.cells, seeds))
        verdict.defaults(everyone, make)
        verdict.wrong_maps(everyone, make)
    if "loops" in chosen:
        verdict.opened_loops(seeds)
    if "quick" in chosen:
        verdict.under_quick(make)
    if "cuts" in chosen:
        cut_clouds(100)
    if "cost" in chosen:
        cost()


if __name__ == "__main__":
    main()
