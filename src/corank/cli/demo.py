import click

from corank._base.outputs import REPORT
from corank.cli.figures import write_report
from corank.cli.outputs import Output, check_outputs, force_option
from corank.cli.terminal import json_option, print_result, say, typed_provenance, verbose_option

_ORIGIN = (
    "The data is scikit-learn's copy of Alpaydin and Kaynak's handwritten digits, 8 x 8 pixels "
    "each. The command 'corank demo' repeats this."
)


@click.command(short_help="Try corank on three maps of handwritten digits.")
@json_option
@verbose_option
@click.option("--report", type=click.Path(), help="Write an HTML report to explore.")
@force_option
def demo(as_json: bool, verbose: bool, report: str | None, force: bool) -> None:
    """Assess PCA, Isomap and t-SNE of scikit-learn's handwritten digits."""
    from sklearn.datasets import load_digits
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE, Isomap

    from corank import compare
    from corank._results.results import with_provenance

    check_outputs([Output("--report", report, REPORT)], [], force=force)
    digits, labels = load_digits(return_X_y=True)
    reducers = {
        "PCA": PCA(2, random_state=0),
        "Isomap": Isomap(n_neighbors=12),
        "t-SNE": TSNE(max_iter=500, random_state=0),
    }
    embeddings = {}
    for name, reducer in reducers.items():
        say(f"Embedding {len(digits):,} digits with {name}...")
        embeddings[name] = reducer.fit_transform(digits)
    result = compare(digits, embeddings, k=[12, 100], labels=labels, controls=True, structure=True)
    sources = {"the data": "sklearn.datasets.load_digits()"}
    sources |= {
        f"the embedding {name}": f"scikit-learn's {one!r}" for name, one in reducers.items()
    }
    inputs = [{"role": role, "source": source, "notes": []} for role, source in sources.items()]
    result = with_provenance(result, origin=_ORIGIN, **typed_provenance(inputs))
    try:
        write_report(result, report, force=force)
    finally:
        print_result(result, as_json=as_json, verbose=verbose)
