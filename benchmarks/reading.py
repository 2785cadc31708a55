"""corank.read beside pandas.read_csv parsing exactly. See docs/files.md."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import describe_machine, race, row, table

import corank


def with_pandas(path):
    return pd.read_csv(path, index_col=0, float_precision="round_trip").to_numpy().shape


def with_corank(path):
    return corank.read(path).shape


def after_imports(small, path):
    with_corank(small)
    return [path]


if __name__ == "__main__":
    describe_machine("pandas")
    table(
        "A CSV file with names and 50 columns",
        ["rows", "MB", "pandas, s", "corank, s", "ratio", "pandas, peak MB", "corank, peak MB"],
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = {n: Path(folder, f"{n}.csv") for n in (10, 100_000, 1_000_000)}
        values = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 50))).add_prefix("PC_")
        header, *lines = values.to_csv(index=False).splitlines(keepends=True)
        for n, path in paths.items():
            with path.open("w") as file:
                file.write(f",{header}")
                file.writelines(f"cell{i},{lines[i % len(lines)]}" for i in range(n))
        for n, rounds in ((100_000, 3), (1_000_000, 1)):
            load = partial(after_imports, paths[10], paths[n])
            theirs, ours = race(
                {"pandas": (with_pandas, load), "corank": (with_corank, load)}, rounds, warm_rows=0
            ).values()
            assert theirs.value == ours.value == (n, 50)
            times = (theirs.seconds, ours.seconds, ours.seconds / theirs.seconds)
            sizes = (f"{found.megabytes:,.0f}" for found in (theirs, ours))
            row(
                f"{n:,}",
                f"{paths[n].stat().st_size / 1e6:,.0f}",
                *(f"{x:.2f}" for x in times),
                *sizes,
            )
