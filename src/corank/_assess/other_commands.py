"""`corank demo`, and `corank report`, which draws a saved run."""

from pathlib import Path

import click

from corank._assess.flags import ResultFiles, checked_plots, result_plots
from corank._show.flags import (
    Plot,
    command,
    force_option,
    group,
    json_option,
    report_option,
    verbose_option,
)
from corank._show.outputs import REPORT
from corank._show.terminal import Output, caller, check_outputs, print_result, say

_ORIGIN = (
    "The data is scikit-learn's copy of Alpaydin and Kaynak's handwritten digits, 8 x 8 pixels "
    "each. The command 'corank demo' repeats this."
)


@command(short_help="Try corank on three maps of handwritten digits.")
@group("Output", report_option, json_option, verbose_option, force_option)
def demo(report: str | None, as_json: bool, verbose: bool, force: bool) -> None:
    """Assess PCA, Isomap and t-SNE of scikit-learn's handwritten digits."""
    from sklearn.datasets import load_digits
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE, Isomap
    from threadpoolctl import threadpool_limits

    from corank._assess.assess import compare
    from corank._assess.results import with_provenance

    files = ResultFiles("", report, force=force)
    files.check([])
    digits, labels = load_digits(return_X_y=True)
    reducers = {
        "PCA": PCA(2, random_state=0),
        "Isomap": Isomap(n_neighbors=12),
        "t-SNE": TSNE(max_iter=500, random_state=0),
    }
    embeddings = {}
    for name, reducer in reducers.items():
        say(f"Embedding {len(digits):,} digits with {name}...")
        with threadpool_limits(1):  # ties and sums, and so the maps, would follow the threads
            embeddings[name] = reducer.fit_transform(digits)
    result = compare(digits, embeddings, k=[12, 100], labels=labels, controls=True, structure=True)
    sources = {"the data": "sklearn.datasets.load_digits()"}
    sources |= {
        f"the embedding {name}": f"scikit-learn's {one!r}" for name, one in reducers.items()
    }
    inputs = [
        {"role": role, "source": source, "notes": [], "facts": []}
        for role, source in sources.items()
    ]
    typed = caller(quiet=True)
    result = with_provenance(
        result, origin=_ORIGIN, inputs=inputs, command=typed.command, warnings=typed.warnings
    )
    try:
        files.write(result, quiet=False)
    finally:
        print_result(result, as_json=as_json, verbose=verbose)


@command(short_help="Make a report or figures from a saved run.")
@click.argument("run", type=click.Path())
@group(
    "Output",
    click.option(
        "--output",
        "-o",
        type=click.Path(),
        help="The HTML file.  [default: RUN's name with .html, unless only figures are asked for]",
    ),
    result_plots,
    force_option,
)
def report(run: str, output: str | None, plots: list[Plot], force: bool) -> None:
    """Make the report, or figures, from a RUN that `assess --save` wrote."""
    from corank._assess.results import load

    if output is None and not plots:
        output = str(Path(run).parent / f"{Path(run).stem}.html")
    check_outputs([Output("--output", output, REPORT), *checked_plots(plots)], [run], force=force)
    ResultFiles(run, output, plots, force=force).write(load(run), quiet=False)
